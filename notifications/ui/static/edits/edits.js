// All that a user does to items, in one place for everything on a page that shows them.

import { Actions } from "./actions.js";
import { Changes } from "./changes.js";
import { Choices } from "./choices.js";

/** @import { Connection } from "../connection.js" */
/** @import { Item, ItemView } from "../types.js" */

/** @type {WeakMap<Connection, Edits>} */
const byConnection = new WeakMap();

/** @param {Connection} connection */
export function editsOf(connection) {
  const edits = byConnection.get(connection) ?? new Edits(connection);
  byConnection.set(connection, edits);
  return edits;
}

/** Fires `change` when any of its three does. */
export class Edits extends EventTarget {
  /** @param {Connection} connection */
  constructor(connection) {
    super();
    this.changes = new Changes(connection);
    this.actions = new Actions(connection);
    this.choices = new Choices(connection);
    for (const source of [this.changes, this.actions, this.choices]) {
      source.addEventListener("change", () => this.dispatchEvent(new Event("change")));
    }
  }

  get hasFailed() {
    return !!this.changes.failures.length || this.choices.hasFailed;
  }

  /** Items as their rows show them. @param {Item[]} items */
  views(items) {
    if (items.some((item) => item.subject)) this.choices.refresh(items);
    return items.map((item) => this.choices.view(this.actions.view(this.changes.view(item))));
  }

  /**
   * Handle those of a row's buttons that do the same in a list and in a toast.
   * @param {string} name @param {HTMLElement} control @param {ItemView} item
   * @param {AbortSignal} signal Aborts when the user has left the page that had the button.
   */
  async press(name, control, item, signal) {
    if (name === "undo" && item.state === "undoable") this.changes.undo(item);
    else if (name === "undo" || name === "mute") this.choices.toggleMute(item);
    if (name !== "action") return;
    const url = await this.actions.run(item, control.dataset.name ?? "");
    if (url && !signal.aborted) location.assign(url);
  }

  retry() {
    this.changes.retry();
    this.choices.retry();
  }

  giveUp() {
    this.changes.giveUp();
    this.choices.giveUp();
    this.actions.giveUp();
  }
}
