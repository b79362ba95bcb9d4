// The action buttons that the user has pressed. Unlike a mark, an action shows as done only once
// the server says so, and is never repeated unasked.

import { isInSight } from "../list/sight.js";
import { isWebAddress } from "../row/nodes.js";
import { briefly, isUnanswered, newestUpTo } from "./doubt.js";

/** @import { Connection } from "../connection.js" */
/** @import { Attempt, Failure, Item, ItemView } from "../types.js" */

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
    connection.addEventListener("stale", () => {
      for (const [id, attempt] of this.#attempts) {
        if (attempt.label === "no_answer") this.#noteIfDone(id, attempt);
      }
    });
    connection.addEventListener("change", () => {
      if (connection.status === "signed-out") this.#attempts.clear();
    });
  }

  /** Those that no row has shown. @returns {Failure[]} */
  get failures() {
    return [...this.#attempts.values()].flatMap((attempt) => attempt.unseen ?? []);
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
   * @param {ItemView} item @param {HTMLElement} button
   * @param {AbortSignal} signal Aborts when the user has left the page that had the button.
   */
  async run(item, button, signal) {
    const [{ id }, name] = [item, button.dataset.name ?? ""];
    if (item.acted || this.attemptOn(item)?.state === "pending") return;
    /** @type {Attempt} */ const pending = { name, state: "pending" };
    this.#note(id, pending);
    try {
      const { url } = await this.#connection.post("items/act", { id, action: name });
      this.#note(id, { name, state: "done" });
      if (url && isWebAddress(url) && !signal.aborted) location.assign(url);
    } catch (error) {
      const { isFinal, ...reason } = await reasonFor(error);
      if (reason.label === "no_answer") await briefly(this.#noteIfDone(id, pending));
      if (this.#attempts.get(id) !== pending) return;
      const retry = isFinal ? undefined : () => this.run(item, button, signal);
      const unseen = isInSight(button) ? undefined : { ...reason, about: item, retry };
      this.#note(id, { name, state: "failed", ...reason, unseen });
    }
  }

  /** Forget the failures that rows have shown, or all of them. @param {boolean} unseenToo */
  giveUp(unseenToo) {
    for (const [id, { state, unseen }] of this.#attempts) {
      if (state === "failed" && (unseenToo || !unseen)) this.#attempts.delete(id);
    }
  }

  /** @param {number} id @param {Attempt} attempt */
  async #noteIfDone(id, { name }) {
    const found = await newestUpTo(this.#connection, id, {});
    if (found?.id === id && found.acted === name) this.#note(id, { name, state: "done" });
  }

  /** @param {number} id @param {Attempt} attempt */
  #note(id, attempt) {
    this.#attempts.set(id, attempt);
    if (attempt.state !== "pending") this.dispatchEvent(new Event("answered"));
    this.dispatchEvent(new Event("change"));
  }
}

/**
 * Only a handler's own message is written for the user. After a final one, a retry can't help.
 * @param {any} error @returns {Promise<{ label: string, message?: string, isFinal?: boolean }>}
 */
async function reasonFor(error) {
  const body = await error.cause?.json?.().catch(() => null);
  if (body?.error === "refused") return { message: body.message, label: "error", isFinal: true };
  const label = body && LABEL_BY_STATUS[error.cause.status];
  if (label) return { label, isFinal: true };
  return { label: isUnanswered(error) ? "no_answer" : "error" };
}
