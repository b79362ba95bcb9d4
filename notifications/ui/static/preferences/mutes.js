// The list of what the user has muted. There may be thousands, so it has a search and grows in steps.

import { onPress } from "../list/pointer.js";
import { create } from "../row/nodes.js";
import { listenUntil, part, write } from "../tag/dom.js";

/** @import { Choices } from "../edits/choices.js" */
/** @import { Mute, Setup } from "../types.js" */

const STEP = 20;

export class Mutes {
  /** @type {Mute[]} Newest first. One that was unmuted here keeps its place, and offers Undo. */
  #mutes = [];
  /** @type {Mute[] | undefined} */ #loaded;
  /** @type {Set<string>} */ #unmutedHere = new Set();
  /** @type {Map<string, HTMLElement>} By subject. */ #rows = new Map();
  #shown = STEP;
  #rowsMade = 0;
  #choices;
  #labels;
  #search;

  /** @param {Setup} setup @param {Choices} choices */
  constructor({ root, labels, signal }, choices) {
    this.#choices = choices;
    this.#labels = labels;
    this.element = part(root, "mutes");
    this.#search = /** @type {HTMLInputElement} */ (part(root, "search"));
    this.#search.placeholder = this.#search.ariaLabel = labels.search;
    listenUntil(signal)(this.#search, "input", () => {
      this.#shown = STEP;
      this.draw();
    });
    onPress(this.element, (action, control) => this.#press(action, control), signal);
  }

  draw() {
    this.#takeLoaded();
    const sought = this.#search.value.trim().toLowerCase();
    // A step ahead, so that its rows are there to take the focus.
    this.#choices.wantMutes(sought ? Infinity : this.#shown + STEP + 1);
    const isWhole = !this.#choices.loaded.next_before;
    const found = this.#mutes.filter((mute) => nameOf(mute).toLowerCase().includes(sought));
    this.element.hidden = !this.#mutes.length;
    this.#search.hidden = this.#mutes.length <= STEP && !this.#search.value;
    this.#showRows(found.slice(0, this.#shown));
    part(this.element, "more").hidden = found.length <= this.#shown;
    const nothing = isWhole ? this.#labels.no_matches : this.#labels.loading;
    write(part(this.element, "no-matches"), found.length ? "" : nothing);
  }

  forget() {
    this.element.hidden = true;
    this.#mutes = [];
    this.#loaded = undefined;
    this.#unmutedHere.clear();
    this.#search.value = "";
    this.#showRows([]);
  }

  #takeLoaded() {
    const { muted } = this.#choices.loaded;
    if (muted === this.#loaded) return;
    this.#loaded = muted;
    const mutes = muted.filter(({ subject }) => !this.#unmutedHere.has(subject));
    this.#mutes.forEach((mute, index) => {
      if (this.#unmutedHere.has(mute.subject)) mutes.splice(index, 0, mute);
    });
    this.#mutes = mutes;
  }

  /** Rows that stay are not touched, which keeps the focus. @param {Mute[]} mutes */
  #showRows(mutes) {
    const list = part(this.element, "list");
    const rows = new Map(mutes.map(({ subject }) => [subject, this.#rowFor(subject)]));
    for (const [subject, row] of this.#rows) if (!rows.has(subject)) row.remove();
    this.#rows = rows;
    [...rows.values()].forEach((row, index) => {
      if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
      const isMuted = this.#choices.isMuted(mutes[index].subject);
      row.classList.toggle("unmuted", !isMuted);
      write(part(row, "title"), nameOf(mutes[index]));
      write(part(row, "unmute"), isMuted ? this.#labels.unmute : this.#labels.undo);
    });
  }

  /** @param {string} subject */
  #rowFor(subject) {
    const known = this.#rows.get(subject);
    if (known) return known;
    const [row, title] = [create("li", "muted"), create("bdi", "title")];
    const button = create("button", "unmute");
    title.id = `muted-${++this.#rowsMade}`;
    button.className = "pill";
    button.value = subject;
    button.setAttribute("aria-describedby", title.id);
    row.append(title, button);
    return row;
  }

  /** @param {string} action @param {HTMLElement} control */
  #press(action, control) {
    if (action === "more") {
      const firstNew = this.#shown;
      this.#shown += STEP;
      this.draw();
      [...this.#rows.values()][firstNew]?.querySelector("button")?.focus();
    }
    const mute = this.#mutes.find(({ subject }) => subject === control.getAttribute("value"));
    if (!mute) return;
    this.#unmutedHere.add(mute.subject);
    this.#choices.setMuted(mute, !this.#choices.isMuted(mute.subject));
  }
}

/** @param {Mute} mute */
function nameOf({ subject, label }) {
  return label?.trim() || subject;
}
