// All that a user does to items, in one place for everything on a page that shows them.

import { Actions } from "./actions.js";
import { Changes } from "./changes.js";
import { Choices } from "./choices.js";
import { Failures } from "./failures.js";

/** @import { Connection } from "../connection.js" */
/** @import { Failure, Item, ItemView } from "../types.js" */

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
  /** @type {Failure[]} Those of the push switch and the timing. */ #others = [];
  #connection;

  /** @param {Connection} connection */
  constructor(connection) {
    super();
    this.#connection = connection;
    this.changes = new Changes(connection);
    this.actions = new Actions(connection);
    this.choices = new Choices(connection);
    this.failures = new Failures(
      () => this.#failed,
      () => this.#changed(),
    );
    for (const source of [this.changes, this.actions, this.choices]) {
      source.addEventListener("change", () => this.#changed());
    }
    connection.addEventListener("failure", (event) => {
      const { detail } = /** @type {CustomEvent<Failure>} */ (event);
      this.#others = [...this.#others.filter(({ about }) => about !== detail.about), detail];
      this.#changed();
    });
  }

  get canSnooze() {
    return !!this.#connection.options.snooze;
  }

  /** Items as their rows show them. @param {Item[]} items @returns {ItemView[]} */
  views(items) {
    const mutable = items.filter((item) => item.subject && !item.archived_at);
    if (mutable.length) this.choices.refresh(mutable);
    const { urgent = [], icons = [] } = this.#connection.options;
    const iconOf = new Map(icons);
    return items.map((item) => {
      let view = this.actions.view(this.changes.view(item));
      if (!item.archived_at) view = this.choices.view(view);
      const isUrgent = !view.read_at && urgent.includes(item.type);
      return { ...view, isUrgent, icon: iconOf.get(item.type) };
    });
  }

  /**
   * Handle those of a row's buttons that do the same in a list and in a toast.
   * @param {string} name @param {HTMLElement} control @param {ItemView} item
   * @param {AbortSignal} signal Aborts when the user has left the page that had the button.
   */
  press(name, control, item, signal) {
    if (name === "mute" || (name === "undo" && item.note === "muted"))
      this.choices.toggleMute(item);
    if (name === "action") this.actions.run(item, control, signal);
  }

  retry() {
    for (const failure of this.#failed) failure.retry?.();
    this.actions.giveUp(true);
    this.#others = [];
    this.#changed();
  }

  giveUp() {
    this.changes.giveUp();
    this.choices.giveUp();
    this.actions.giveUp(true);
    this.#others = [];
    this.#changed();
  }

  get #failed() {
    const sources = [this.changes, this.actions, this.choices];
    return [...sources.flatMap((source) => source.failures), ...this.#others];
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
