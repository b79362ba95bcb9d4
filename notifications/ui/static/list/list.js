// A list of rows in which nothing moves under a pointer.
//
// While the mouse is over the list, or the user works by touch, the list is held: each row keeps
// its place and its height, one that has gone says so, and new ones wait behind a button.

import { Row } from "../row/row.js";
import { localeOf } from "../row/time.js";
import { isReachable, listenUntil, part, usesTouch } from "../tag/dom.js";
import { drawDays } from "./days.js";
import { keyOf } from "./feed.js";
import { onPress, watchMouse } from "./pointer.js";

/** @import { Edits } from "../edits/edits.js" */
/** @import { Item, ItemView, Labels } from "../types.js" */

/**
 * @typedef {object} ListSetup
 * @property {HTMLElement} area Has the parts `scroller`, `list` and `new`. A mouse over it holds them.
 * @property {HTMLElement} fallback Takes the focus when the last row goes.
 * @property {HTMLTemplateElement} template
 * @property {boolean} hasDays
 * @property {Labels} labels
 * @property {Edits} edits
 * @property {AbortSignal} signal
 * @property {() => void} redraw Asks the owner to call `show()`.
 * @property {(item: Item) => void} onUse An item is about to be read, or marked.
 */

export class List {
  /** @type {Row[]} In the order shown. */ #rows = [];
  /** Rows were added at the top, while the list was scrolled down. */ #hasNewAbove = false;
  /** @type {"" | "touch" | "all"} Which hold the next `show()` ignores. */ #release = "";
  #setup;
  #element;
  #scroller;
  #newButton;
  #hasMouse;

  /** @param {ListSetup} setup */
  constructor(setup) {
    const { area, signal, redraw } = setup;
    this.#setup = setup;
    this.#element = part(area, "list");
    this.#newButton = part(area, "new");
    this.#scroller = part(area, "scroller");
    this.#hasMouse = watchMouse(area, redraw, signal);
    const on = listenUntil(signal);
    const onScroll = () => {
      if (!this.#hasNewAbove || this.#isScrolled) return;
      this.#hasNewAbove = false;
      redraw();
    };
    on(this.#scroller, "scroll", onScroll);
    document.addEventListener("scroll", onScroll, { capture: true, signal });
    on(this.#element, "keydown", (event) => this.#moveFocus(event));
    on(window, "resize", () => {
      for (const row of this.#rows) row.element.style.height = "";
      this.#offerUnfolding(this.#rows);
    });
    onPress(area, (action, control) => this.#press(action, control), signal);
  }

  get isHeld() {
    if (!this.#rows.length || this.#release === "all") return false;
    return usesTouch() ? !this.#release : this.#hasMouse();
  }

  /** @returns {readonly Row[]} */
  get rows() {
    return this.#rows;
  }

  /** Within the panel, or with the page. */
  get #isScrolled() {
    return this.#scroller.scrollTop > 0 || this.#element.getBoundingClientRect().top < 0;
  }

  /** The user has just pressed a button that changes the rows, so the next `show()` may. */
  release() {
    this.#release = "all";
  }

  /** The rows that the user asked for have come. A mouse may have moved on to the old ones. */
  releaseTouch() {
    this.#release ||= "touch";
  }

  focusFirst() {
    this.#focusFrom(0);
  }

  focusLast() {
    this.#focusFrom(this.#rows.length, { preventScroll: true });
  }

  clear() {
    this.#arrange([]);
    this.#hasNewAbove = false;
    this.#newButton.hidden = true;
  }

  /**
   * @param {Item[]} items Newest first.
   * @param {(item: Item) => boolean} isLoaded Whether an item would be among them if it existed.
   */
  show(items, isLoaded) {
    const views = this.#setup.edits.views(items);
    const control = /** @type {HTMLElement | null} */ (this.#element.querySelector(":focus"));
    const byKeyboard = !!control?.matches(":focus-visible");
    const index = this.#rows.findIndex((row) => row.element.contains(control));
    const row = this.#rows[index];

    const { isHeld } = this;
    this.#release = "";
    this.#fixHeights(isHeld);
    if (isHeld) this.#showInPlace(views, isLoaded);
    else this.#showAll(views);

    // The focus must not go with a row that has moved, or a control that is no longer there.
    if (!control) return;
    if (isReachable(control)) {
      if (!control.matches(":focus")) control.focus({ preventScroll: true });
      return;
    }
    const indexNow = this.#rows.includes(row) ? this.#rows.indexOf(row) : index;
    this.#focusFrom(indexNow, { preventScroll: !byKeyboard });
  }

  /** @param {ItemView[]} views */
  #showAll(views) {
    const newestBefore = this.#rows[0]?.placed.id ?? Infinity;
    const byKey = new Map(this.#rows.map((row) => [keyOf(row.item), row]));
    const rows = views.map((view) => {
      const row = byKey.get(keyOf(view));
      if (!row) return this.#makeRow(view);
      // A group that has grown is put in again, and the rows that it passes stay.
      if (row.placed.id !== view.id) row.element.remove();
      row.placed = view;
      row.update(view);
      return row;
    });
    const hasNewFirst = views[0]?.id > newestBefore;
    this.#hasNewAbove = (this.#hasNewAbove || hasNewFirst) && this.#isScrolled;
    this.#arrange(rows);
    this.#newButton.hidden = !this.#hasNewAbove;
  }

  /** @param {ItemView[]} views @param {(item: Item) => boolean} isLoaded */
  #showInPlace(views, isLoaded) {
    const unplaced = new Map(views.map((view) => [keyOf(view), view]));
    for (const row of this.#rows) {
      const { item } = row;
      const view = unplaced.get(keyOf(item));
      unplaced.delete(keyOf(item));
      if (view) row.update(view);
      else if (item.state === "dismissed") continue;
      else if (isLoaded(item)) row.update({ ...item, state: "gone" });
      else row.update(this.#setup.edits.views([item])[0]);
    }
    // Rows at the end move nothing.
    const oldest = this.#rows[this.#rows.length - 1].placed.id;
    const older = [...unplaced.values()].filter((view) => view.id < oldest);
    this.#arrange([...this.#rows, ...older.map((view) => this.#makeRow(view))]);
    this.#newButton.hidden = older.length === unplaced.size && !this.#hasNewAbove;
  }

  /** Rows that stay are not touched, which keeps the focus and the scroll. @param {Row[]} rows */
  #arrange(rows) {
    const staying = new Set(rows);
    for (const row of this.#rows) if (!staying.has(row)) row.element.remove();
    const added = rows.filter((row) => !row.element.parentNode);
    /** @type {Element | null} */ let below = null;
    for (const { element } of rows.toReversed()) {
      if (!element.parentNode) this.#element.insertBefore(element, below);
      below = element;
    }
    this.#rows = rows;
    if (this.#setup.hasDays) drawDays(this.#element, rows, localeOf(this.#host));
    this.#offerUnfolding(added);
  }

  get #host() {
    return /** @type {ShadowRoot} */ (this.#element.getRootNode()).host;
  }

  /** A title that turns from bold to plain may take a line less. @param {boolean} isHeld */
  #fixHeights(isHeld) {
    const heights = this.#rows.map((row) => isHeld && row.element.getBoundingClientRect().height);
    this.#rows.forEach((row, index) => {
      row.element.style.height = heights[index] ? `${heights[index]}px` : "";
    });
  }

  /** All are measured before any is changed, which takes one layout. @param {Row[]} rows */
  #offerUnfolding(rows) {
    const cutOff = rows.map((row) => row.isCutOff);
    for (const [index, row] of rows.entries()) row.offerUnfolding(cutOff[index]);
  }

  /** @param {ItemView} view */
  #makeRow(view) {
    return new Row(this.#setup.template, view, this.#setup.labels);
  }

  /** @param {string} action @param {HTMLElement} control */
  #press(action, control) {
    const { edits, signal, onUse, redraw } = this.#setup;
    const { changes } = edits;
    if (action === "new") {
      this.#scroller.scrollTop = 0;
      this.release();
      redraw();
      this.focusFirst();
    }
    const row = this.#rows.find(({ element }) => element.contains(control));
    if (!row) return;
    const { item } = row;
    const unfolds = action === "unfold" || (action === "link" && !control.matches("a"));
    if (unfolds) row.toggleFold();
    if (unfolds || action === "link" || action === "toggle") {
      onUse(item);
      changes.mark(item, action !== "toggle" || !item.read_at);
    }
    if (action === "dismiss") changes.dismiss(item);
    if (action === "action") onUse(item);
    edits.press(action, control, item, signal);
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const rows = this.#rows.filter(canFocus);
    const index = rows.findIndex((row) => row.element.matches(":focus-within"));
    rows[index + step]?.focus();
  }

  /** The nearest row that can take the focus. @param {number} index @param {FocusOptions} [options] */
  #focusFrom(index, options) {
    const row = this.#rows.slice(index).find(canFocus) ?? this.#rows.findLast(canFocus);
    if (row) row.focus(options);
    else this.#setup.fallback.focus();
  }
}

/** @param {Row} row */
function canFocus(row) {
  return !row.isLeaving || row.item.state === "undoable";
}
