// A row's menu, with the controls that are not in sight. It exists only while it is open.

import { isInSight } from "../list/sight.js";
import { listenUntil } from "../tag/dom.js";
import { create } from "./nodes.js";
import { snoozeTimes } from "./snooze-times.js";
import { localeOf, soon } from "./time.js";

/** @import { Labels } from "../types.js" */
/** @import { Row } from "./row.js" */

const MARGIN = 8;

export class Menu {
  /** @type {{ row: Row, element: HTMLElement, button: HTMLElement, life: AbortController } | undefined} */
  #open;
  #labels;
  #onClose;
  #signal;

  /** @param {Labels} labels @param {() => void} onClose @param {AbortSignal} signal */
  constructor(labels, onClose, signal) {
    this.#labels = labels;
    this.#onClose = onClose;
    this.#signal = signal;
  }

  /** The one whose menu is open. */
  get row() {
    return this.#open?.row;
  }

  /** @param {Row} row @param {HTMLElement} button @param {boolean} canSnooze */
  open(row, button, canSnooze) {
    this.close();
    const [{ item }, root] = [row, /** @type {ShadowRoot} */ (row.element.getRootNode())];
    const labels = this.#labels;
    const element = create("div", "menu");
    Object.assign(element, { popover: "manual", role: "menu", ariaLabel: labels.menu });
    element.append(entry("toggle", labels[item.read_at ? "mark_unread" : "mark_read"]));
    if (item.mute) element.append(entry("mute", labels[item.mute]));
    if (canSnooze) element.append(this.#snoozes(root.host));
    row.element.appendChild(element).showPopover();
    button.ariaExpanded = "true";
    this.#open = { row, element, button, life: new AbortController() };
    place(element, button);
    element.querySelector("button")?.focus({ preventScroll: true });

    const signal = AbortSignal.any([this.#signal, this.#open.life.signal]);
    const follow = () => (isInSight(button) ? place(element, button) : this.#dismiss());
    const on = listenUntil(signal);
    on(element, "keydown", (event) => this.#keyDown(element, event));
    on(window, "resize", follow);
    for (const scope of [document, root]) {
      scope.addEventListener("scroll", follow, { capture: true, signal });
    }
    addEventListener("click", (event) => this.#click(event), { capture: true, signal });
  }

  /** Returns whether it was open. */
  close() {
    if (!this.#open) return false;
    const { element, button, life } = this.#open;
    this.#open = undefined;
    life.abort();
    button.ariaExpanded = "false";
    if (element.matches(":focus-within")) button.focus({ preventScroll: true });
    element.remove();
    return true;
  }

  #dismiss() {
    this.close();
    this.#onClose();
  }

  /** @param {Element} tag */
  #snoozes(tag) {
    const group = Object.assign(document.createElement("div"), { role: "group" });
    const heading = group.appendChild(create("div", "menu-heading"));
    heading.ariaHidden = "true";
    heading.textContent = group.ariaLabel = this.#labels.snooze;
    const locale = localeOf(tag);
    for (const [name, time] of snoozeTimes(new Date())) {
      const button = group.appendChild(entry("snooze", this.#labels[name]));
      button.dataset.until = time.toISOString();
      const hint = button.appendChild(document.createElement("span"));
      Object.assign(hint, { textContent: soon(time, locale), lang: locale ?? "" });
    }
    return group;
  }

  /** A click on a row beside the menu only closes it. @param {MouseEvent} event */
  #click(event) {
    const path = event.composedPath();
    const { element, button } = this.#open ?? {};
    if (!element || !button || path.includes(element) || event.detail > 1) return;
    const isOnARow = path.some((node) => node instanceof Element && node.part.contains("link"));
    if (isOnARow || path.includes(button)) {
      event.preventDefault();
      event.stopPropagation();
    }
    this.#dismiss();
  }

  /** @param {HTMLElement} element @param {KeyboardEvent} event */
  #keyDown(element, event) {
    if (event.key === "Tab") return this.#dismiss(); // and the focus goes on from its button
    const entries = [...element.querySelectorAll("button")];
    const now = entries.findIndex((each) => each.matches(":focus"));
    const next = { ArrowDown: now + 1, ArrowUp: now - 1, Home: 0, End: -1 }[event.key];
    if (next === undefined && event.key !== "Escape") return;
    event.preventDefault(); // so the panel stays open
    event.stopPropagation();
    if (next === undefined) this.#dismiss();
    else entries.at(next % entries.length)?.focus();
  }
}

/** @param {string} name @param {string} text */
function entry(name, text) {
  const button = create("button", name);
  button.part.add("entry");
  return Object.assign(button, { role: "menuitem", tabIndex: -1, textContent: text });
}

/**
 * Below its button, or else above it, or else beside it, and always on the screen.
 * @param {HTMLElement} menu @param {HTMLElement} button
 */
function place(menu, button) {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const box = button.getBoundingClientRect();
  const fitsBelow = box.bottom + height + MARGIN <= innerHeight;
  const fitsAbove = box.top - height >= MARGIN;
  const top = fitsBelow ? box.bottom : fitsAbove ? box.top - height : MARGIN;
  const aside = fitsBelow || fitsAbove ? 0 : box.width;
  const left = button.matches(":dir(rtl)") ? box.left + aside : box.right - width - aside;
  const rightmost = document.documentElement.clientWidth - width - MARGIN;
  menu.style.top = `${top}px`;
  menu.style.left = `${Math.max(MARGIN, Math.min(left, rightmost))}px`;
}
