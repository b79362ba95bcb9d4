// The action buttons that the user has pressed. Unlike a mark, an action shows as done only once
// the server says so, and is never repeated unasked.

import { isWebAddress } from "../tag/dom.js";

/** @import { Connection } from "../connection.js" */
/** @import { Attempt, Item, ItemView } from "../types.js" */

/** @type {Record<number, string>} */
const LABEL_BY_STATUS = { 404: "gone", 409: "already_acted" };

/** Fires `change`, and before it `answered` when the server has had its say. */
export class Actions extends EventTarget {
  /** @type {Map<number, Attempt>} By the item's id. */ #attempts = new Map();
  #connection;

  /** @param {Connection} connection */
  constructor(connection) {
    super();
    this.#connection = connection;
  }

  /** @param {Item} item */
  attemptOn(item) {
    return this.#attempts.get(item.id);
  }

  /** @param {ItemView} item @returns {ItemView} */
  view(item) {
    const attempt = item.acted ? undefined : this.attemptOn(item);
    if (attempt?.state !== "done") return { ...item, attempt };
    const read_at = item.read_at ?? new Date().toISOString();
    return { ...item, attempt: undefined, acted: attempt.name, read_at };
  }

  /**
   * @param {ItemView} item @param {string} name
   * @returns {Promise<string | undefined>} Where the handler sends the user, if anywhere.
   */
  async run(item, name) {
    if (item.acted || this.attemptOn(item)?.state === "pending") return;
    this.#note(item, { name, state: "pending" });
    try {
      const { url } = await this.#connection.post("items/act", { id: item.id, action: name });
      this.#note(item, { name, state: "done" });
      return url && isWebAddress(url) ? url : undefined;
    } catch (error) {
      this.#note(item, { name, state: "failed", ...(await reasonFor(error)) });
    }
  }

  /** Forget the failures. */
  giveUp() {
    for (const [id, { state }] of this.#attempts) if (state === "failed") this.#attempts.delete(id);
  }

  /** @param {Item} item @param {Attempt} attempt */
  #note(item, attempt) {
    this.#attempts.set(item.id, attempt);
    if (attempt.state !== "pending") this.dispatchEvent(new Event("answered"));
    this.dispatchEvent(new Event("change"));
  }
}

/** Only a handler's own message is written for the user. @param {any} error */
async function reasonFor({ cause: reply }) {
  const body = await reply?.json().catch(() => null);
  if (body?.error === "refused") return { message: body.message, label: "error" };
  return { label: (body && LABEL_BY_STATUS[reply.status]) ?? "error" };
}
