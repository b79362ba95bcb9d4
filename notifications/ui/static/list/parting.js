// A row that its user has just archived, snoozed, restored or deleted. That is saved at once, and
// the row stays for a while to say so, and to offer Undo.

import { KINDS } from "../edits/changes.js";

/** @import { Changes } from "../edits/changes.js" */
/** @import { Change, ItemView } from "../types.js" */

const STAY_MS = 6000;

export class Parting {
  /** Its first seconds are not over. */ isFresh = true;
  /** @type {Change | undefined} */ #undo;
  /** @type {Change} */ #change;
  #item;

  /**
   * @param {Change["kind"]} kind @param {ItemView} item
   * @param {string | undefined} until @param {() => void} onStale
   */
  constructor(kind, item, until, onStale) {
    this.#item = { ...item, note: undefined, canUndo: false };
    const delta = item.read_at ? 0 : -1;
    this.#change = { kind, item: this.#item, until, delta, state: "queued" };
    setTimeout(() => {
      this.isFresh = false;
      onStale();
    }, STAY_MS);
  }

  /** An undo is under way or has failed, so the row has to stay whatever the time. */
  get isReturning() {
    return !!this.#undo && !["saved", "dropped"].includes(this.#undo.state);
  }

  /** @param {Changes} changes */
  start(changes) {
    changes.add(this.#change);
  }

  /** @param {Changes} changes */
  undo(changes) {
    this.#undo = { kind: "undo", item: this.#item, delta: -this.#change.delta, state: "queued" };
    changes.add(this.#undo);
  }

  /**
   * What the row shows. Undefined leaves that to the list.
   * @param {ItemView | undefined} listed The item, if the list has it.
   * @returns {ItemView | undefined}
   */
  view(listed) {
    const { kind, until, state } = this.#change;
    const undo = this.#undo?.state;
    if (undo === "queued" || undo === "sending") return listed ?? this.#item;
    if (undo === "saved" || state === "failed" || state === "dropped") return undefined;
    // It was put back elsewhere, or its group has grown.
    if (listed && (state === "saved" || listed.id !== this.#item.id)) return undefined;
    const { from, note } = KINDS[kind];
    return { ...this.#item, note, until, canUndo: from === "inbox" };
  }
}
