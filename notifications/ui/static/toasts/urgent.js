// The urgent items whose toasts are open. Each stays until it is closed, or is no longer unread.

import { keyOf } from "../row/item.js";
import { listenUntil, showsToasts } from "../tag/dom.js";
import { openToasts, setOpenToasts } from "./open-toasts.js";

/** @import { Item, Setup } from "../types.js" */

export class Urgent {
  /** @type {Item[]} Oldest first. */ #items = [];
  /** Counts the loads, so that only the latest is believed. */ #loads = 0;
  #setup;
  #onChange;

  /** @param {Setup} setup @param {() => void} onChange */
  constructor(setup, onChange) {
    this.#setup = setup;
    this.#onChange = onChange;
    const on = listenUntil(setup.signal);
    on(setup.connection, "stale", () => this.#load());
    on(window, "storage", () => this.#items.length && onChange()); // another tab has closed one
    this.#load();
  }

  get items() {
    const open = this.#items.length ? openToasts(this.#setup.connection) : [];
    return this.#items.filter((item) => open.includes(keyOf(item)));
  }

  /** @param {Item} item */
  add(item) {
    const { connection } = this.#setup;
    setOpenToasts(connection, [...openToasts(connection), keyOf(item)]);
    this.#put(item);
  }

  /** @param {Item} item */
  #put(item) {
    this.#items = [...this.#items.filter((each) => keyOf(each) !== keyOf(item)), item];
  }

  /** @param {Item} item */
  close(item) {
    this.#drop([keyOf(item)]);
  }

  forget() {
    this.#loads++;
    this.#items = [];
  }

  /** @param {ReturnType<typeof keyOf>[]} keys */
  #drop(keys) {
    const { connection } = this.#setup;
    const left = openToasts(connection).filter((key) => !keys.includes(key));
    setOpenToasts(connection, left);
    this.#items = this.#items.filter((item) => !keys.includes(keyOf(item)));
  }

  async #load() {
    const { connection, root, signal } = this.#setup;
    const [open, before, load] = [openToasts(connection), this.#items, ++this.#loads];
    if (!(open.length && showsToasts(root.host))) return;
    const query = { urgent: true, unread_only: true, limit: 100 };
    /** @type {{ items: Item[] } | null} */
    const page = await connection.get("items", query).catch(() => null);
    if (!page || signal.aborted || load !== this.#loads) return;
    const arrived = this.#items.filter((item) => !before.includes(item));
    this.#items = page.items.toReversed();
    for (const item of arrived) this.#put(item);
    const unread = this.#items.map(keyOf);
    this.#drop(open.filter((key) => !unread.includes(key)));
    this.#onChange();
  }
}
