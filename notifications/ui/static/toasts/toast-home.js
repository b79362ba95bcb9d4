// Keeps the toasts where they can be seen and clicked.
//
// A popover is not drawn inside a hidden element, such as a collapsed menu. Outside an open modal
// dialog it is drawn, but clicks go through it. So there the toasts move to a stand-in: an empty
// <notification-bell>, which the page's own rules for that name still reach.

import { adoptStyles, stylesOf } from "../loader.js";
import { isReachable } from "../tag/dom.js";

const THEME = ["accent", "surface", "text", "font", "radius", "width"];
const INHERITED = [...THEME.map((name) => `--bell-${name}`), "color-scheme", "direction"];

export class ToastHome {
  /** @type {HTMLElement | undefined} */ #standIn;
  #root;
  #nodes;

  /** @param {ShadowRoot} root @param {HTMLElement[]} nodes The stack of toasts comes first. */
  constructor(root, nodes) {
    this.#root = root;
    this.#nodes = nodes;
  }

  /** Move the toasts, if the page has changed so that they must. */
  settle() {
    const bell = this.#root.host;
    const dialog = topModalDialog();
    if (isReachable(bell) && (!dialog || dialog.contains(bell))) return this.comeBack();
    const parent = dialog ?? document.body;
    if (this.#standIn?.parentNode === parent) return;
    this.comeBack();
    const isTurnedOff = getComputedStyle(this.#nodes[0]).display === "none";
    if (!isTurnedOff) this.#moveTo(parent);
  }

  comeBack() {
    if (!this.#standIn) return;
    this.#root.append(...this.#nodes);
    this.#standIn.remove();
    this.#standIn = undefined;
  }

  /** They cover neither the bell, nor what the keyboard is on. */
  stayOutOfTheWay() {
    const [box] = this.#nodes;
    const { style } = box;
    style.removeProperty("--lift");
    let focused = document.activeElement;
    while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement;
    if (!focused?.matches(":focus-visible") || box.contains(focused)) focused = null;
    for (const element of [this.#root.host, focused ?? []].flat()) {
      const [other, stack] = [element, box].map((each) => each.getBoundingClientRect());
      const overlapsAcross = other.left < stack.right && other.right > stack.left;
      const overlapsDown = other.top < stack.bottom && other.bottom > stack.top;
      if (overlapsAcross && overlapsDown && other.top > stack.height) {
        style.setProperty("--lift", `${innerHeight - other.top}px`);
      }
    }
  }

  /** @param {Element} parent */
  #moveTo(parent) {
    const bell = this.#root.host;
    const standIn = document.createElement(bell.localName);
    const theme = getComputedStyle(bell);
    for (const name of INHERITED) standIn.style.setProperty(name, theme.getPropertyValue(name));
    standIn.style.setProperty("display", "contents", "important");
    const lang = bell.closest("[lang]")?.getAttribute("lang");
    if (lang) standIn.lang = lang;
    const root = standIn.attachShadow({ mode: "open" });
    adoptStyles(root, stylesOf("views"));
    root.append(...this.#nodes);
    this.#standIn = parent.appendChild(standIn);
  }
}

/** Its backdrop covers the page, so it is what lies in a corner, even within a shadow root. */
function topModalDialog() {
  let found = document.elementFromPoint(0, 0);
  while (found?.shadowRoot) {
    const inner = found.shadowRoot.elementFromPoint(0, 0);
    if (!inner || inner === found) break;
    found = inner;
  }
  return found?.closest("dialog:modal") ?? [...document.querySelectorAll("dialog:modal")].at(-1);
}
