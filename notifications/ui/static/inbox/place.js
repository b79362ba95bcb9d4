// Brings the reader back to the same place in the inbox page. The browser can't: the page comes
// back with its first rows only, or with none. Only numbers are stored.

import { listenUntil } from "../tag/dom.js";

/** @import { Listing } from "../list/listing.js" */
/** @import { Setup } from "../types.js" */

/**
 * @typedef {object} Saved
 * @property {number} id The row to return to.
 * @property {number} top Where it was on the screen.
 * @property {boolean} hadFocus
 * @property {number} count How many rows to load.
 */

// Whether the page in view came from the history. Turbo and htmx show many in one document.
const [load] = /** @type {PerformanceNavigationTiming[]} */ (
  performance.getEntriesByType("navigation")
);
let cameBack =
  load?.type !== "navigate" && load?.name.split("#")[0] === location.href.split("#")[0];
const returns = new EventTarget();
addEventListener("popstate", () => {
  cameBack = true;
  returns.dispatchEvent(new Event("back"));
});
addEventListener("click", () => (cameBack = false), true);

export class Place {
  /** @type {Saved | null} */ #wanted = null;
  #path = location.pathname;
  #host;
  #listing;
  #pageSize;

  /** @param {Setup} setup @param {Listing} listing @param {number} pageSize */
  constructor({ root, signal }, listing, pageSize) {
    this.#host = root.host;
    this.#listing = listing;
    this.#pageSize = pageSize;
    if (cameBack) this.#recall();
    const on = listenUntil(signal);
    // htmx hears of Back first, and has restored its page by the time that `cameBack` is set.
    on(returns, "back", () => listing.feed.state === "loading" && this.#recall());
    // A swap has taken the rows away by the time that it is noticed.
    addEventListener("click", () => this.remember(), { capture: true, signal });
    addEventListener("popstate", () => this.remember(), { capture: true, signal });
    on(window, "pageshow", ({ persisted }) => persisted && this.#recall());
    // A reader who has begun to scroll is not pulled back.
    for (const type of ["wheel", "touchmove"]) {
      addEventListener(type, () => this.giveUp(), { passive: true, signal });
    }
  }

  remember() {
    const { rows } = this.#listing.list;
    const inView = rows.filter(({ element }) => {
      const { top, bottom } = element.getBoundingClientRect();
      return bottom > 0 && top < innerHeight;
    });
    const focused = inView.find(({ element }) => element.matches(":focus-within"));
    const row = focused ?? inView[0];
    if (!row) return;
    /** @type {Saved} */
    const saved = {
      id: row.placed.id,
      top: row.element.getBoundingClientRect().top,
      hadFocus: !!focused,
      count: Math.max(rows.length, rows.indexOf(row) + this.#pageSize),
    };
    try {
      sessionStorage.setItem(this.#name, JSON.stringify(saved));
    } catch {
      // Storage is blocked or full, so Back leads to the top.
    }
  }

  /** The row may have gone, as a read one does from the unread. Then the next takes its place. */
  restore() {
    const { rows } = this.#listing.list;
    const wanted = this.#wanted;
    this.giveUp();
    if (!wanted || !rows.length) return;
    const row = rows.find(({ placed }) => placed.id <= wanted.id) ?? rows[rows.length - 1];
    const top = row.element.getBoundingClientRect().top - wanted.top;
    scrollerOf(this.#host).scrollBy({ top, behavior: "instant" });
    if (wanted.hadFocus) row.focus({ preventScroll: true });
  }

  giveUp() {
    this.#wanted = null;
  }

  get #name() {
    return `notifications place ${this.#path} ${JSON.stringify(this.#listing.feed.filter)}`;
  }

  #recall() {
    try {
      this.#wanted = JSON.parse(sessionStorage.getItem(this.#name) ?? "null");
    } catch {
      return;
    }
    this.#listing.feed.want(this.#wanted?.count ?? 0);
  }
}

/** Some layouts scroll a column, and not the page. @param {Element} element */
function scrollerOf(element) {
  for (let box = element.parentElement; box && box !== document.body; box = box.parentElement) {
    const scrolls = /auto|scroll/.test(getComputedStyle(box).overflowY);
    if (scrolls && box.scrollHeight > box.clientHeight) return box;
  }
  return window;
}
