// The marks and moves that the server has not yet confirmed. Lists draw their items through
// `view()`, so a change shows at once, and is taken back by no longer counting.

import { PATIENCE_MS } from "../loader.js";
import { briefly, isUnanswered, newestUpTo } from "./doubt.js";

/** @import { Connection } from "../connection.js" */
/** @import { Change, Failure, Item, ItemView } from "../types.js" */

/**
 * Each kind's route. One that takes an item out of a list has that list, and the row's `note`.
 * @type {Record<Change["kind"], { route: string, from?: "inbox" | "archive", note?: string }>}
 */
export const KINDS = {
  read: { route: "read" },
  unread: { route: "unread" },
  archive: { route: "items/archive", from: "inbox", note: "dismissed" },
  snooze: { route: "items/snooze", from: "inbox", note: "snoozed_until" },
  undo: { route: "items/unarchive", from: "archive", note: "restored" },
  restore: { route: "items/unarchive", from: "archive", note: "restored" },
  remove: { route: "remove", from: "archive", note: "deleted" },
};

/** @param {Change} change @param {Item} item */
function covers(change, { id, type }) {
  if (change.item) return change.item.id === id;
  return id <= (change.upTo ?? 0) && (!change.type || change.type === type);
}

/**
 * The item as a change leaves it: the same object if that is no different, or null if it is gone.
 * @template {Item} T @param {Change} change @param {T} item @returns {T | null}
 */
export function applyChange(change, item) {
  if (!covers(change, item)) return item;
  const { from } = KINDS[change.kind];
  if (from) return from === (item.archived_at ? "archive" : "inbox") ? null : item;
  const read = change.kind === "read";
  if (read === !!item.read_at || item.archived_at) return item;
  return { ...item, read_at: read ? new Date().toISOString() : null };
}

/** @param {Change} a @param {Change} b */
function overlap(a, b) {
  if (a.item) return covers(b, a.item);
  return b.item ? covers(a, b.item) : true;
}

/** Fires `change`, and before it `saved` with each change that the server has confirmed. */
export class Changes extends EventTarget {
  /** @type {Change[]} Oldest first. */ #changes = [];
  /** The count without the changes in flight. The stream's may include them, or not yet. */
  #countBefore = 0;
  #connection;

  /** @param {Connection} connection */
  constructor(connection) {
    super();
    this.#connection = connection;
    connection.addEventListener("received", (event) => {
      const { read_at, count = 1 } = /** @type {CustomEvent<Item>} */ (event).detail;
      if (!read_at && count === 1) this.#countBefore++;
    });
    connection.addEventListener("stale", () => {
      for (const change of this.#inState("failed")) this.#saveIfMade(change);
    });
    connection.addEventListener("change", () => {
      if (connection.status === "signed-out") this.#drop(this.#changes);
    });
    addEventListener("pagehide", () => this.saveNow());
  }

  get unread() {
    let count = this.#inState("sending").length ? this.#countBefore : this.#connection.unread;
    for (const change of this.#inState("queued", "sending")) count += change.delta;
    return Math.max(count, 0);
  }

  /** @returns {Failure[]} */
  get failures() {
    return this.#inState("failed").map((change) => ({
      about: change.item,
      label: change.isInDoubt ? "no_answer" : "error",
      retry: () => this.#queue(change),
    }));
  }

  /** @param {Item} item @returns {ItemView} */
  view(item) {
    /** @type {ItemView} */ let view = { ...item, note: undefined, canUndo: false };
    for (const change of this.#changes.filter((each) => covers(each, item))) {
      const { kind, until, state, isInDoubt } = change;
      if (state !== "failed") {
        const note = kind === "undo" ? undefined : view.note;
        view = applyChange(change, { ...view, note }) ?? { ...view, note: KINDS[kind].note, until };
      } else if (applyChange(change, item) !== item) {
        view = { ...view, note: isInDoubt ? "unconfirmed" : "unsaved" };
      }
    }
    return view;
  }

  /** @param {Item} item @param {boolean} read */
  mark(item, read) {
    if (read === !!this.view(item).read_at || item.archived_at) return;
    this.add({ kind: read ? "read" : "unread", item, delta: read ? -1 : 1, state: "queued" });
  }

  /**
   * @param {number} upTo The newest id to mark.
   * @param {string} type Empty for every type.
   * @param {number} count How many that makes read.
   */
  markReadUpTo(upTo, type, count) {
    this.add({ kind: "read", upTo, type: type || undefined, delta: -count, state: "queued" });
  }

  giveUp() {
    this.#drop(this.#inState("failed"));
  }

  /** The user is moving on, so nothing may wait. */
  saveNow() {
    for (const change of this.#inState("queued")) this.#send(change);
    this.#changed();
  }

  /** @param {Change["state"][]} states */
  #inState(...states) {
    return this.#changes.filter((change) => states.includes(change.state));
  }

  /** @param {Change} change */
  add(change) {
    // What the user asks now replaces what failed before, except that "Mark all read" is no move.
    const replaced = this.#inState("failed").filter(
      (failed) =>
        (failed.item
          ? covers(change, failed.item)
          : !change.item && (!change.type || change.type === failed.type)) &&
        (!KINDS[failed.kind].from || change.item),
    );
    this.#changes.push(change);
    this.#drop(replaced);
    this.#sendWhatCan();
  }

  /** @param {Change} change */
  #queue(change) {
    change.state = "queued";
    this.#sendWhatCan();
  }

  /** @param {Change[]} changes @param {Change["state"]} state */
  #drop(changes, state = "dropped") {
    if (!changes.length) return;
    for (const change of changes) change.state = state;
    this.#changes = this.#changes.filter((change) => !changes.includes(change));
    this.#sendWhatCan();
  }

  /** Two changes to one item go one after the other, or the server might swap them. */
  #sendWhatCan() {
    for (const change of this.#inState("queued")) {
      if (!this.#inState("sending").some((other) => overlap(other, change))) this.#send(change);
    }
    this.#changed();
  }

  /** @param {Change} change */
  async #send(change) {
    if (!this.#inState("sending").length) this.#countBefore = this.#connection.unread;
    change.state = "sending";
    const { kind, item, until, upTo, type } = change;
    const body = item ? { ids: [item.id], until, undo: kind === "undo" } : { up_to: upTo, type };
    try {
      const signal = AbortSignal.timeout(PATIENCE_MS);
      await this.#connection.post(KINDS[kind].route, body, { signal });
      this.#saved(change);
    } catch (error) {
      change.isInDoubt = isUnanswered(error);
      if (change.isInDoubt) await briefly(this.#saveIfMade(change));
      if (change.state === "sending") this.#failed(change);
    }
  }

  /** @param {Change} change */
  #saved(change) {
    if (!this.#changes.includes(change)) return;
    if (change.state === "sending") this.#countBefore += change.delta;
    this.dispatchEvent(new CustomEvent("saved", { detail: change }));
    this.#drop([change], "saved");
  }

  /** @param {Change} change */
  #failed(change) {
    change.state = "failed";
    const later = this.#changes.slice(this.#changes.indexOf(change) + 1);
    const isReplaced = change.item && later.some((other) => other.item?.id === change.item?.id);
    if (isReplaced) this.#drop([change]);
    else this.#sendWhatCan();
  }

  /** It is made if nothing is left that it would change. @param {Change} change */
  async #saveIfMade(change) {
    const { kind, item, upTo = 0, type = "" } = change;
    const query = item ? { archived: KINDS[kind].from === "archive" } : { unread_only: true, type };
    const found = await newestUpTo(this.#connection, item?.id ?? upTo, query);
    if (found === undefined || (found && applyChange(change, found) === found)) this.#saved(change);
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
