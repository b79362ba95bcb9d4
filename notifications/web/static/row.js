// One item, drawn from a template: as a row of a list, or as a toast. Its text is only ever text.

import { part, write } from "./dom.js";
import { ago, exactly, localeOf } from "./time.js";

/** @import { Item, ItemView, Labels } from "./types.js" */

const NOTES = { undoable: "dismissed", dismissed: "dismissed", unsaved: "unsaved", gone: "gone" };
let rowsMade = 0;

/**
 * What to show as an item's title and body. The body stands in for a title with nothing to see.
 * @param {Item} item @param {Labels} labels
 */
export function wording(item, labels) {
  const [title = labels.untitled, body = ""] = [item.title, item.body ?? ""].filter((text) =>
    /[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]/u.test(text),
  );
  return { title, body };
}

export class Row {
  #labels;
  #host;

  /** @param {HTMLTemplateElement} template @param {ItemView} item @param {Labels} labels */
  constructor(template, item, labels) {
    const element = document.importNode(template.content.children[0], true);
    this.element = /** @type {HTMLElement} */ (element);
    this.item = item;
    this.#labels = labels;
    this.#host = /** @type {ShadowRoot} */ (template.getRootNode()).host;
    this.#makeLink(item.url);
    element.part.add(`type-${item.type.replace(/[^\w-]/g, "-")}`);

    const title = part(element, "title");
    title.id = `title-${++rowsMade}`;
    for (const button of element.querySelectorAll("button:not([part=link])")) {
      button.setAttribute("aria-describedby", title.id);
    }
    for (const node of element.querySelectorAll("[data-label]")) {
      const text = labels[node.getAttribute("data-label") ?? ""];
      if (node.hasAttribute("title")) node.setAttribute("title", text);
      else write(node, text);
    }
    this.update(item);
  }

  /** Whether the item is on its way out of the list, or already out. */
  get isLeaving() {
    return !!this.item.state && this.item.state !== "unsaved";
  }

  /** @param {ItemView} item */
  update(item) {
    const { element } = this;
    const labels = this.#labels;
    const { title, body } = wording(item, labels);
    this.item = item;
    element.part.toggle("unread", !item.read_at);
    element.classList.toggle("leaving", this.isLeaving);
    element.dataset.state = item.state ?? "";
    part(element, "link").inert = this.isLeaving;
    write(part(element, "title"), title);
    write(part(element, "body"), body);
    this.#writeTime(new Date(item.created_at));

    const note = element.querySelector("[part=note] span");
    if (note) write(note, item.state ? labels[NOTES[item.state]] : "");
    const toggle = part(element, "toggle");
    if (toggle) toggle.title = item.read_at ? labels.mark_unread : labels.mark_read;
  }

  /** Whether some of the text is cut off. */
  get isCutOff() {
    const texts = [part(this.element, "title"), part(this.element, "body")];
    return texts.some((text) => text.scrollHeight > text.clientHeight + 1);
  }

  /** @param {boolean} isCutOff */
  offerUnfolding(isCutOff) {
    part(this.element, "unfold").hidden = !isCutOff && !this.element.classList.contains("whole");
  }

  toggleFold() {
    const button = part(this.element, "unfold");
    if (button.hidden) return;
    const isWhole = this.element.classList.toggle("whole");
    this.element.style.height = "";
    button.ariaExpanded = `${isWhole}`;
    write(button, isWhole ? this.#labels.fold : this.#labels.unfold);
  }

  /** @param {FocusOptions} [options] */
  focus(options) {
    part(this.element, this.item.state === "undoable" ? "undo" : "link").focus(options);
  }

  /** @param {string | null} url */
  #makeLink(url) {
    if (!url) return;
    const anchor = document.createElement("a");
    anchor.href = url;
    if (!/^https?:/.test(anchor.protocol)) return;
    const button = part(this.element, "link");
    anchor.part.add("link");
    anchor.draggable = false; // so that a drag selects
    anchor.append(...button.childNodes);
    button.replaceWith(anchor);
  }

  /** @param {Date} created */
  #writeTime(created) {
    const time = part(this.element, "time");
    const locale = localeOf(this.#host);
    write(time, ago(created, locale));
    time.title = exactly(created, locale);
    time.setAttribute("datetime", this.item.created_at);
  }
}
