// The marks and dismissals that the server has not yet confirmed. Lists draw their items
// through `view()`, so a change shows at once, and is taken back by no longer counting.

import { PATIENCE_MS } from "../loader.js";

/** @import { Connection } from "../connection.js" */
/** @import { Change, Item, ItemView } from "../types.js" */

const UNDO_MS = 6000;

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
  if (change.route === "remove") return null;
  const read = change.route === "read";
  if (read === !!item.read_at) return item;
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
      const { read_at, count = 1, group_id } = /** @type {CustomEvent<Item>} */ (event).detail;
      if (!read_at && count === 1) this.#countBefore++;
      // A dismissed group that grows is back with a new id, and counts again.
      const waiting = group_id ? this.#inState("undoable") : [];
      this.#drop(waiting.filter(({ item }) => item?.group_id === group_id));
    });
    connection.addEventListener("change", () => {
      if (connection.status === "signed-out") this.#drop(this.#changes);
    });
    addEventListener("pagehide", () => this.saveNow());
    // A phone may end a hidden page with no further event.
    document.addEventListener("visibilitychange", () => document.hidden && this.saveNow());
  }

  get unread() {
    let count = this.#inState("sending").length ? this.#countBefore : this.#connection.unread;
    for (const change of this.#inState("undoable", "queued", "sending")) count += change.delta;
    return Math.max(count, 0);
  }

  get failures() {
    return this.#inState("failed");
  }

  /** @param {Item} item @returns {ItemView} */
  view(item) {
    /** @type {ItemView} */ let view = { ...item, state: undefined };
    for (const change of this.#changes.filter((each) => covers(each, item))) {
      if (change.state === "failed") {
        if (applyChange(change, item) !== item) view = { ...view, state: "unsaved" };
      } else {
        const state = change.state === "undoable" ? "undoable" : "dismissed";
        view = applyChange(change, view) ?? { ...view, state };
      }
    }
    return view;
  }

  /** @param {Item} item @param {boolean} read */
  mark(item, read) {
    if (read === !!this.view(item).read_at) return;
    this.#add({ route: read ? "read" : "unread", item, delta: read ? -1 : 1, state: "queued" });
  }

  /**
   * @param {number} upTo The newest id to mark.
   * @param {string} type Empty for every type.
   * @param {number} count How many that makes read.
   */
  markReadUpTo(upTo, type, count) {
    this.#add({ route: "read", upTo, type: type || undefined, delta: -count, state: "queued" });
  }

  /** The server can't bring an item back, so it is told once the time to undo is over. @param {Item} item */
  dismiss(item) {
    const { read_at, state } = this.view(item);
    if (state === "undoable" || state === "dismissed") return;
    /** @type {Change} */
    const change = { route: "remove", item, delta: read_at ? 0 : -1, state: "undoable" };
    this.#add(change);
    setTimeout(() => change.state === "undoable" && this.#queue([change]), UNDO_MS);
  }

  /** @param {Item} item */
  undo(item) {
    this.#drop(this.#inState("undoable").filter((change) => covers(change, item)));
  }

  retry() {
    this.#queue(this.failures);
  }

  /** @param {Change[]} [failures] */
  giveUp(failures = this.failures) {
    this.#drop(failures);
  }

  /** The user is moving on, so nothing may wait. */
  saveNow() {
    for (const change of this.#inState("undoable", "queued")) this.#send(change);
    this.#changed();
  }

  /** @param {Change["state"][]} states */
  #inState(...states) {
    return this.#changes.filter((change) => states.includes(change.state));
  }

  /** @param {Change} change */
  #add(change) {
    // What the user asks now replaces what failed before, except that a mark is no dismissal.
    const replaced = this.failures.filter(
      (failed) =>
        (failed.item
          ? covers(change, failed.item)
          : !change.item && (!change.type || change.type === failed.type)) &&
        (failed.route !== "remove" || change.item),
    );
    this.#changes = [...this.#changes.filter((each) => !replaced.includes(each)), change];
    this.#sendWhatCan();
  }

  /** @param {Change[]} changes */
  #queue(changes) {
    for (const change of changes) change.state = "queued";
    this.#sendWhatCan();
  }

  /** @param {Change[]} changes */
  #drop(changes) {
    if (!changes.length) return;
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
    const body = change.item
      ? { ids: [change.item.id] }
      : { up_to: change.upTo, type: change.type };
    try {
      await this.#connection.post(change.route, body, { signal: AbortSignal.timeout(PATIENCE_MS) });
    } catch {
      change.state = "failed";
      const later = this.#changes.slice(this.#changes.indexOf(change) + 1);
      const isReplaced = change.item && later.some((other) => other.item?.id === change.item?.id);
      return isReplaced ? this.#drop([change]) : this.#sendWhatCan();
    }
    this.#countBefore += change.delta;
    // "Mark all read" has also taken the dismissed items off the count.
    for (const other of this.#inState("undoable")) {
      if (!change.item && overlap(other, change)) other.delta = 0;
    }
    this.dispatchEvent(new CustomEvent("saved", { detail: change }));
    this.#drop([change]);
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
