// A list of what the user has muted, or watches. It may be long, so it has a search and grows in steps.

import { onPress } from "../list/pointer.js";
import { create, isWebAddress } from "../row/nodes.js";
import { listenUntil, part, write } from "../tag/dom.js";

/** @import { Choices } from "../edits/choices.js" */
/** @import { Rule, RuleKind, Setup } from "../types.js" */

const STEP = 20;
// The part of each list, and the part and label of its rows' button.
const NAMES = { muted: ["mutes", "unmute"], watched: ["watches", "unwatch"] };

export class RuleList {
  /** @type {Rule[]} Newest first. One that was ended here keeps its place, and offers Undo. */
  #rules = [];
  /** @type {Rule[] | undefined} */ #loaded;
  /** @type {Set<string>} */ #endedHere = new Set();
  /** @type {Map<string, HTMLElement>} By subject. */ #rows = new Map();
  #shown = STEP;
  #rowsMade = 0;
  #choices;
  #kind;
  #labels;
  #search;

  /** @param {Setup} setup @param {Choices} choices @param {RuleKind} kind */
  constructor({ root, labels, signal }, choices, kind) {
    this.#kind = kind;
    this.#choices = choices;
    this.#labels = labels;
    this.element = part(root, NAMES[kind][0]);
    this.#search = /** @type {HTMLInputElement} */ (part(this.element, "search"));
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
    this.#choices.want(this.#kind, sought ? Infinity : this.#shown + STEP + 1);
    const isWhole = !this.#choices.loaded[this.#kind].nextBefore;
    const found = this.#rules.filter((rule) => nameOf(rule).toLowerCase().includes(sought));
    this.element.hidden = !this.#rules.length;
    this.#search.hidden = this.#rules.length <= STEP && !this.#search.value;
    this.#showRows(found.slice(0, this.#shown));
    part(this.element, "more").hidden = found.length <= this.#shown;
    const nothing = isWhole ? this.#labels.no_matches : this.#labels.loading;
    write(part(this.element, "no-matches"), found.length ? "" : nothing);
  }

  forget() {
    this.element.hidden = true;
    this.#rules = [];
    this.#loaded = undefined;
    this.#endedHere.clear();
    this.#search.value = "";
    this.#showRows([]);
  }

  #takeLoaded() {
    const { listed } = this.#choices.loaded[this.#kind];
    if (listed === this.#loaded) return;
    this.#loaded = listed;
    const rules = listed.filter(({ subject }) => !this.#endedHere.has(subject));
    this.#rules.forEach((rule, index) => {
      if (this.#endedHere.has(rule.subject)) rules.splice(index, 0, rule);
    });
    this.#rules = rules;
  }

  /** Rows that stay are not touched, which keeps the focus. @param {Rule[]} rules */
  #showRows(rules) {
    const list = part(this.element, "list");
    const rows = new Map(rules.map(({ subject }) => [subject, this.#rowFor(subject)]));
    for (const [subject, row] of this.#rows) if (!rows.has(subject)) row.remove();
    this.#rows = rows;
    [...rows.values()].forEach((row, index) => {
      if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
      const [rule, end] = [rules[index], NAMES[this.#kind][1]];
      const holds = this.#choices.has(this.#kind, rule.subject);
      row.classList.toggle("ended", !holds);
      write(part(row, "title"), nameOf(rule));
      const link = part(row, "link");
      if (rule.url && isWebAddress(rule.url)) link.setAttribute("href", rule.url);
      else link.removeAttribute("href");
      const isOverruled = this.#kind === "watched" && this.#choices.has("muted", rule.subject);
      write(part(row, "hint"), holds && isOverruled ? this.#labels.muted : "");
      write(part(row, end), this.#labels[holds ? end : "undo"]);
    });
  }

  /** @param {string} subject */
  #rowFor(subject) {
    const known = this.#rows.get(subject);
    if (known) return known;
    const [row, link] = [create("li", this.#kind), create("a", "link")];
    const title = link.appendChild(create("bdi", "title"));
    const button = create("button", NAMES[this.#kind][1]);
    title.id = `${this.#kind}-${++this.#rowsMade}`;
    button.className = "pill";
    button.value = subject;
    button.setAttribute("aria-describedby", title.id);
    row.append(link, create("small", "hint"), button);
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
    const rule = this.#rules.find(({ subject }) => subject === control.getAttribute("value"));
    if (!rule) return;
    this.#endedHere.add(rule.subject);
    this.#choices.setRule(this.#kind, rule, !this.#choices.has(this.#kind, rule.subject));
  }
}

/** @param {Rule} rule */
function nameOf({ subject, label }) {
  return label?.trim() || subject;
}
