// One item, drawn from a template: as a row of a list, or as a toast. Its text is only ever text.

import { create, isWebAddress, part, write } from "../tag/dom.js";
import { drawAvatars } from "./avatars.js";
import { drawButtons } from "./buttons.js";
import { ago, exactly, localeOf } from "./time.js";

/** @import { Item, ItemView, Labels } from "../types.js" */

const NOTES = {
  undoable: "dismissed",
  dismissed: "dismissed",
  unsaved: "unsaved",
  gone: "gone",
  muted: "muted",
};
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
    /** The item as it was when the row took its place. A group may since have grown there. */
    this.placed = item;
    this.#labels = labels;
    this.#host = /** @type {ShadowRoot} */ (template.getRootNode()).host;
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
    return ["undoable", "dismissed", "gone"].includes(this.item.state ?? "");
  }

  get #offersUndo() {
    return this.item.state === "undoable" || this.item.state === "muted";
  }

  /** @param {ItemView} item */
  update(item) {
    const { element } = this;
    const labels = this.#labels;
    const { title, body } = wording(item, labels);
    // A refusal needs room, even in a list that is held. Only the rows below it move.
    if (item.attempt !== this.item.attempt && item.attempt?.state === "failed") {
      element.style.height = "";
    }
    this.item = item;
    this.#setLink(item.url);
    element.part.toggle("unread", !item.read_at);
    element.classList.toggle("leaving", this.isLeaving);
    element.dataset.state = item.state ?? "";
    element.classList.toggle("with-subject", !!item.subject);
    part(element, "link").inert = part(element, "actions").inert = this.isLeaving;
    drawAvatars(part(element, "avatars"), item.actors ?? []);
    drawButtons(part(element, "actions"), item, labels, part(element, "title").id);
    write(part(element, "title"), title);
    write(part(element, "body"), body);
    this.#writeTime(new Date(item.created_at));

    write(part(element, "note").children[0], item.state ? labels[NOTES[item.state]] : "");
    part(element, "undo").hidden = !this.#offersUndo;
    part(element, "mute").hidden = !item.mute || this.isLeaving || this.#offersUndo;
    write(part(element, "mute"), item.mute ? labels[item.mute] : "");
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
    part(this.element, this.#offersUndo ? "undo" : "link").focus(options);
  }

  /** A group's link is that of its latest call. @param {string | null} url */
  #setLink(url) {
    const href = url && isWebAddress(url) ? url : null;
    let link = part(this.element, "link");
    if (link.getAttribute("href") === href) return;
    if (link.matches("a") !== !!href) {
      const old = link;
      link = create(href ? "a" : "button", "link");
      link.draggable = false; // so that a drag selects
      link.append(...old.childNodes);
      old.replaceWith(link);
    }
    if (href) link.setAttribute("href", href);
  }

  /** @param {Date} created */
  #writeTime(created) {
    const time = part(this.element, "time");
    const locale = localeOf(this.#host);
    // Our labels may be in English, where these are in the reader's language.
    for (const name of ["title", "body", "time"]) part(this.element, name).lang = locale ?? "";
    write(time, ago(created, locale));
    time.title = exactly(created, locale);
    time.setAttribute("datetime", this.item.created_at);
  }
}
