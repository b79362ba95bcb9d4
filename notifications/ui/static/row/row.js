// One item, drawn from a template: as a row of a list, or as a toast. Its text is only ever text.

import { bringIntoSight } from "../list/sight.js";
import { part, write } from "../tag/dom.js";
import { drawAvatars } from "./avatars.js";
import { drawButtons } from "./buttons.js";
import { wording } from "./item.js";
import { create, isWebAddress } from "./nodes.js";
import { ago, exactly, localeOf, soon } from "./time.js";

/** @import { ItemView, Labels } from "../types.js" */

/** @typedef {{ height: number, lines: number[], text: string, wasCovered: boolean }} Size */

const LEAVING = ["dismissed", "snoozed_until", "restored", "deleted", "gone"];
let rowsMade = 0;

/** Whether the item is on its way out of its list, or already out. @param {ItemView} item */
export function isLeaving(item) {
  return LEAVING.includes(item.note ?? "");
}

export class Row {
  /** @type {Size | undefined} */ #held;
  #labels;
  #host;
  #canSnooze;

  /** @param {HTMLTemplateElement} template @param {ItemView} item @param {Labels} labels */
  constructor(template, item, labels, canSnooze = false) {
    const element = document.importNode(template.content.children[0], true);
    this.element = /** @type {HTMLElement} */ (element);
    this.item = item;
    /** The item as it was when the row took its place. A group may since have grown there. */
    this.placed = item;
    this.#labels = labels;
    this.#canSnooze = canSnooze;
    this.#host = /** @type {ShadowRoot} */ (template.getRootNode()).host;
    element.part.add(`type-${item.type.replace(/[^\w-]/g, "-")}`);

    const title = part(element, "title");
    const [note] = part(element, "note").children;
    title.id = `title-${++rowsMade}`;
    note.id = `note-${rowsMade}`;
    for (const button of element.querySelectorAll("button:not([part=link])")) {
      const isInTheNote = button.parentElement === note.parentElement;
      button.setAttribute("aria-describedby", isInTheNote ? `${note.id} ${title.id}` : title.id);
    }
    for (const node of element.querySelectorAll("[data-label]")) {
      const text = labels[node.getAttribute("data-label") ?? ""] ?? ""; // a bell has no archive
      if (node.hasAttribute("title")) node.setAttribute("title", text);
      else write(node, text);
    }
    this.update(item);
  }

  get canSnooze() {
    return this.#canSnooze && !this.item.announcement;
  }

  /** The button that its note offers first, if there is one. */
  get choice() {
    if (this.item.note === "ask_delete") return part(this.element, "cancel");
    return this.item.canUndo ? part(this.element, "undo") : undefined;
  }

  /** A note has taken the place of all but its title. */
  get #isCovered() {
    return isLeaving(this.item) || this.item.note === "ask_delete";
  }

  get #texts() {
    return [part(this.element, "title"), part(this.element, "body")];
  }

  /** @param {ItemView} item */
  update(item) {
    const { element } = this;
    const labels = this.#labels;
    const { title, body } = wording(item, labels);
    const isRefused = item.attempt !== this.item.attempt && item.attempt?.state === "failed";
    this.item = item;
    // These need room, even in a list that is held. Only the rows below them move.
    if (isRefused || (this.#held?.wasCovered && !this.#isCovered)) this.hold(undefined);
    this.#setLink(item.url);
    element.part.toggle("unread", !item.read_at);
    element.part.toggle("urgent", !!item.isUrgent);
    element.classList.toggle("covered", this.#isCovered);
    element.dataset.note = item.note ?? "";
    part(element, "link").inert = part(element, "actions").inert = this.#isCovered;
    drawAvatars(part(element, "avatars"), item.actors ?? [], item.icon);
    drawButtons(part(element, "actions"), item, labels, part(element, "title").id);
    write(part(element, "title"), title);
    write(part(element, "body"), body);
    this.#writeTimes();
    part(element, "undo").hidden = !item.canUndo;
    if (element.part.contains("toast")) this.#drawToastsControls();
    else this.#drawControls();
    if (isRefused && !item.attempt?.unseen && element.isConnected) {
      bringIntoSight(part(element, "outcome"));
    }
  }

  #drawControls() {
    const { element, item } = this;
    const isArchived = !!item.archived_at;
    const hasMenu = !isArchived && (this.canSnooze || !!item.subject);
    const shown = {
      "menu-button": hasMenu,
      toggle: !isArchived,
      dismiss: !isArchived,
      restore: isArchived,
      delete: isArchived,
      confirm: item.note === "ask_delete",
      cancel: item.note === "ask_delete",
    };
    for (const [name, isShown] of Object.entries(shown)) part(element, name).hidden = !isShown;
    element.classList.toggle("with-menu", hasMenu);
    part(element, "toggle").title = this.#labels[item.read_at ? "mark_unread" : "mark_read"];
  }

  #drawToastsControls() {
    const { element, item } = this;
    element.classList.toggle("with-subject", !!item.subject);
    part(element, "mute").hidden = !item.mute || !!item.canUndo || this.#isCovered;
    write(part(element, "mute"), item.mute ? this.#labels[item.mute] : "");
  }

  /** The size to hold it at: the one that it is held at, or else its own. @returns {Size} */
  get size() {
    return (
      this.#held ?? {
        height: this.element.getBoundingClientRect().height,
        lines: this.#texts.map(linesOf),
        text: this.#text,
        wasCovered: this.#isCovered,
      }
    );
  }

  /** Text that grows then ends in an ellipsis, and is not cut through a line. @param {Size} [size] */
  hold(size) {
    if (size === this.#held) return;
    this.#held = size;
    this.element.style.height = size ? `${size.height}px` : "";
    for (const [index, { style }] of this.#texts.entries()) {
      style.webkitLineClamp = `${size?.lines[index] || ""}`;
      style.display = size?.lines[index] === 0 ? "none" : "";
    }
  }

  /** Whether it has new text, of which its held size hides some. */
  get isSqueezed() {
    if (!this.#held || this.#held.text === this.#text || this.#isCovered) return false;
    return this.isCutOff || this.#texts.some((text) => text.textContent && text.style.display);
  }

  get #text() {
    return this.#texts.map((text) => text.textContent).join("\n");
  }

  /** Whether some of the text is cut off. */
  get isCutOff() {
    return this.#texts.some((text) => text.scrollHeight > text.clientHeight + 1);
  }

  /** @param {boolean} isCutOff */
  offerUnfolding(isCutOff) {
    if (this.#isCovered) return;
    part(this.element, "unfold").hidden = !isCutOff && !this.element.classList.contains("whole");
  }

  toggleFold() {
    const button = part(this.element, "unfold");
    if (button.hidden) return;
    const isWhole = this.element.classList.toggle("whole");
    this.hold(undefined);
    button.ariaExpanded = `${isWhole}`;
    write(button, isWhole ? this.#labels.fold : this.#labels.unfold);
  }

  /** @param {FocusOptions} [options] */
  focus(options) {
    (this.choice ?? part(this.element, "link")).focus(options);
  }

  /**
   * Take the focus of a button that has gone. The link doesn't, or a late Enter would follow it.
   * @param {FocusOptions} [options]
   */
  catchFocus(options) {
    (this.choice ?? this.element).focus(options);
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

  #writeTimes() {
    const { element, item } = this;
    const [time, created] = [part(element, "time"), new Date(item.created_at)];
    const locale = localeOf(this.#host);
    // Our labels may be in English, where these are in the reader's language.
    for (const name of ["title", "body", "time"]) part(element, name).lang = locale ?? "";
    write(time, ago(created, locale));
    time.title = exactly(created, locale);
    time.setAttribute("datetime", item.created_at);

    /** @param {string} name @param {string | null} [until] */
    const label = (name, until) =>
      this.#labels[name].replace("{time}", until ? soon(new Date(until), locale) : "");
    const { note, until, snoozed_until: returns } = item;
    write(part(element, "note").children[0], note ? label(note, until) : "");
    write(part(element, "returns"), returns ? label("snoozed_until", returns) : "");
  }
}

/** @param {HTMLElement} text */
function linesOf(text) {
  return Math.round(text.offsetHeight / Number.parseFloat(getComputedStyle(text).lineHeight));
}
