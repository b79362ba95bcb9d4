// A list of rows in which nothing moves under a pointer.
//
// While the mouse is over the list, or the user works by touch, the list is held: each row keeps
// its place and its height, one that has gone says so, and new ones wait behind a button.

import { keyOf } from "../row/item.js";
import { Menu } from "../row/menu.js";
import { isLeaving, Row } from "../row/row.js";
import { localeOf } from "../row/time.js";
import { isReachable, listenUntil, part, usesTouch } from "../tag/dom.js";
import { drawDays } from "./days.js";
import { pinnedThenNewest } from "./feed.js";
import { Parting } from "./parting.js";
import { onPress, watchMouse } from "./pointer.js";
import { bringIntoSight } from "./sight.js";

/** @import { Edits } from "../edits/edits.js" */
/** @import { Change, Item, ItemView, Labels } from "../types.js" */

/** @type {Record<string, Change["kind"]>} The buttons that take an item out of its list. */
const MOVES = { dismiss: "archive", snooze: "snooze", restore: "restore", confirm: "remove" };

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
  /** @type {Map<Row, Parting>} */ #partings = new Map();
  /** @type {Row | undefined} The one that asks whether to delete. */ #asking;
  #menu;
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
    this.#menu = new Menu(setup.labels, redraw, signal);
    const on = listenUntil(signal);
    const onScroll = () => {
      if (!this.#hasNewAbove || this.#isScrolled) return;
      this.#hasNewAbove = false;
      redraw();
    };
    on(this.#scroller, "scroll", onScroll);
    document.addEventListener("scroll", onScroll, { capture: true, signal });
    on(this.#element, "keydown", (event) => this.#keyDown(event));
    on(this.#element, "focusout", () => this.#partings.size && setTimeout(() => this.#redraw()));
    on(window, "resize", () => {
      for (const row of this.#rows) row.hold(undefined);
      this.#offerUnfolding(this.#rows);
    });
    onPress(area, (action, control) => this.#press(action, control), signal);
  }

  get isHeld() {
    if (!this.#rows.length || this.#release === "all") return false;
    if (this.#menu.row) return true;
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

  /** The list is about to be another, in which the rows that have left have no place. */
  endUndo() {
    this.#partings.clear();
    this.#asking = undefined;
  }

  focusFirst() {
    this.#rowFrom(0)?.focus();
  }

  focusLast() {
    this.#rowFrom(this.#rows.length)?.focus({ preventScroll: true });
  }

  clear() {
    this.#menu.close();
    this.endUndo();
    this.#arrange([]);
    this.#hasNewAbove = false;
    this.#newButton.hidden = true;
  }

  /**
   * @param {Item[]} items In their order.
   * @param {(item: Item) => boolean} isLoaded Whether an item would be among them if it existed.
   */
  show(items, isLoaded) {
    const control = /** @type {HTMLElement | null} */ (this.#element.querySelector(":focus"));
    const byKeyboard = !!control?.matches(":focus-visible");
    const index = this.#rows.findIndex((row) => row.element.contains(control));
    const row = this.#rows[index];

    const { isHeld } = this;
    this.#release = "";
    this.#fixHeights(isHeld);
    const views = this.#views(items, isHeld);
    if (isHeld) this.#showInPlace(views, isLoaded);
    else this.#showAll(views);
    if (this.#menu.row && isLeaving(this.#menu.row.item)) this.#menu.close();

    // The focus must not go with a row that has moved, or a control that is no longer there.
    if (!control) return;
    if (isReachable(control)) {
      if (!control.matches(":focus")) control.focus({ preventScroll: true });
    } else if (this.#rows.includes(row)) {
      row.catchFocus({ preventScroll: true });
    } else {
      // On the row and not on its link, where an Enter that was meant for Undo would open it.
      (this.#rowFrom(index)?.element ?? this.#setup.fallback).focus({ preventScroll: !byKeyboard });
    }
  }

  /** The items, with those that the user has just moved. @param {Item[]} items @param {boolean} isHeld */
  #views(items, isHeld) {
    const views = new Map(this.#setup.edits.views(items).map((view) => [keyOf(view), view]));
    const staying = new Set();
    for (const [row, parting] of this.#partings) {
      const view = parting.view(views.get(keyOf(row.item)));
      if (!view) continue;
      // The keyboard has no pointer to hold the list with, so its focus does.
      const isInUse = isHeld || !!row.element.querySelector(":focus-visible");
      views.set(keyOf(view), view);
      if (parting.isFresh || parting.isReturning || isInUse) staying.add(view);
    }
    const asked = this.#asking && views.get(keyOf(this.#asking.item));
    if (asked) asked.note = "ask_delete";
    const shown = [...views.values()].filter((v) => isHeld || !isLeaving(v) || staying.has(v));
    return shown.sort(pinnedThenNewest);
  }

  /** @param {ItemView[]} views */
  #showAll(views) {
    const idsBefore = this.#rows.map((row) => row.placed.id);
    const byKey = new Map(this.#rows.map((row) => [keyOf(row.item), row]));
    const rows = views.map((view) => {
      const row = byKey.get(keyOf(view));
      if (!row) return this.#makeRow(view);
      // One whose place has changed is put in again, and the rows that it passes stay.
      if (pinnedThenNewest(row.placed, view)) row.element.remove();
      row.placed = view;
      row.update(view);
      return row;
    });
    const newestBefore = idsBefore.length ? Math.max(...idsBefore) : Infinity;
    const hasNew = views.some((view) => view.id > newestBefore);
    this.#hasNewAbove = (this.#hasNewAbove || hasNew) && this.#isScrolled;
    this.#arrange(rows);
    this.#offerUnfolding(rows);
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
      else if (isLeaving(item)) continue;
      else if (isLoaded(item)) row.update({ ...item, note: "gone", canUndo: false });
      else row.update(this.#setup.edits.views([item])[0]);
    }
    // Rows at the end move nothing.
    const last = this.#rows[this.#rows.length - 1].placed;
    const waiting = [...unplaced.values()].filter((view) => !isLeaving(view));
    const older = waiting.filter((view) => pinnedThenNewest(last, view) < 0);
    const added = older.map((view) => this.#makeRow(view));
    this.#arrange([...this.#rows, ...added]);
    this.#offerUnfolding(added);
    const isOutdated = older.length < waiting.length || this.#rows.some((row) => row.isSqueezed);
    this.#newButton.hidden = !isOutdated && !this.#hasNewAbove;
  }

  /** Rows that stay are not touched, which keeps the focus and the scroll. @param {Row[]} rows */
  #arrange(rows) {
    const staying = new Set(rows);
    for (const row of this.#rows.filter((each) => !staying.has(each))) {
      row.element.remove();
      this.#partings.delete(row);
    }
    /** @type {Element | null} */ let below = null;
    for (const { element } of rows.toReversed()) {
      if (!element.parentNode) this.#element.insertBefore(element, below);
      below = element;
    }
    this.#rows = rows;
    if (this.#setup.hasDays) drawDays(this.#element, rows, localeOf(this.#host));
  }

  #redraw() {
    if (!this.#setup.signal.aborted) this.#setup.redraw();
  }

  get #host() {
    return /** @type {ShadowRoot} */ (this.#element.getRootNode()).host;
  }

  /** A title that turns from bold to plain may take a line less. @param {boolean} isHeld */
  #fixHeights(isHeld) {
    const sizes = this.#rows.map((row) => (isHeld ? row.size : undefined));
    for (const [index, row] of this.#rows.entries()) row.hold(sizes[index]);
  }

  /** All are measured before any is changed, which takes one layout. @param {Row[]} rows */
  #offerUnfolding(rows) {
    const cutOff = rows.map((row) => row.isCutOff);
    for (const [index, row] of rows.entries()) row.offerUnfolding(cutOff[index]);
  }

  /** @param {ItemView} view */
  #makeRow(view) {
    const { template, labels, edits } = this.#setup;
    return new Row(template, view, labels, edits.canSnooze);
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
    if (action === "menu-button") return this.#menu.open(row, control, row.canSnooze);
    const wasInMenu = this.#menu.close();
    const unfolds = action === "unfold" || (action === "link" && !control.matches("a"));
    if (unfolds) row.toggleFold();
    if (unfolds || action === "link" || action === "toggle") {
      onUse(item);
      changes.mark(item, action !== "toggle" || !item.read_at);
    }
    if (action === "action") onUse(item);
    edits.press(action, control, item, signal);
    if (action === "undo" && isLeaving(item)) this.#partings.get(row)?.undo(changes);
    const wasAsking = this.#asking;
    this.#asking = action === "delete" ? row : undefined;
    if (action in MOVES) this.#move(row, MOVES[action], control.dataset.until);
    if (!(wasInMenu || wasAsking || this.#asking || action in MOVES || action === "undo")) return;
    redraw();
    if (!row.choice) return;
    row.choice.focus({ preventScroll: true });
    bringIntoSight(row.choice);
  }

  /** @param {Row} row @param {Change["kind"]} kind @param {string} [until] */
  #move(row, kind, until) {
    const parting = new Parting(kind, row.item, until, () => this.#redraw());
    this.#partings.set(row, parting);
    parting.start(this.#setup.edits.changes);
  }

  /** @param {KeyboardEvent} event */
  #keyDown(event) {
    // A key that is held down would go on to press whatever takes its button's place.
    if (event.repeat && ["Enter", " "].includes(event.key)) event.preventDefault();
    if (event.key === "Escape" && this.#asking) {
      event.preventDefault();
      this.#asking = undefined;
      this.#redraw();
    }
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const rows = this.#rows.filter((row) => canFocus(row) || row.element.matches(":focus-within"));
    const index = rows.findIndex((row) => row.element.matches(":focus-within"));
    rows[index + step]?.focus();
  }

  /** The nearest row that can take the focus. @param {number} index */
  #rowFrom(index) {
    return this.#rows.slice(index).find(canFocus) ?? this.#rows.findLast(canFocus);
  }
}

/** @param {Row} row */
function canFocus(row) {
  return !isLeaving(row.item) || row.choice;
}
