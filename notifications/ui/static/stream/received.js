// Which items a tab has had. Back shows a page with its old cursor, so the server replays what
// the tab has already announced. Only ids are stored.

/** @import { Item } from "../types.js" */

const REMEMBERED = 1000;

export class Received {
  /** @type {Set<string>} */ #keys = new Set();
  #name;

  /** @param {string} name */
  constructor(name) {
    this.#name = `notifications received ${name}`;
    // A page that was rendered just now gets all that came since, whatever the last page had.
    const [load] = /** @type {PerformanceNavigationTiming[]} */ (
      performance.getEntriesByType("navigation")
    );
    if (load?.type === "back_forward" || load?.transferSize === 0) this.recall();
  }

  /** Add what the tab's other pages have had. */
  recall() {
    for (const key of this.#stored()) this.#keys.add(key);
  }

  /** Note an item, and say whether it is new. @param {Item} item */
  add(item) {
    const key = `${item.id}`;
    if (this.#keys.has(key)) return false;
    this.#keys.add(key);
    try {
      sessionStorage.setItem(this.#name, [...this.#stored(), key].slice(-REMEMBERED).join());
    } catch {
      // Storage is blocked or full. This page still remembers.
    }
    return true;
  }

  #stored() {
    try {
      return sessionStorage.getItem(this.#name)?.split(",") ?? [];
    } catch {
      return [];
    }
  }
}
