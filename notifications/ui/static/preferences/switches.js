// The table of switches: a row for each type, and a column for each channel.

import { create } from "../row/nodes.js";
import { listenUntil, part, write } from "../tag/dom.js";

/** @import { Choices } from "../edits/choices.js" */
/** @import { Preferences, Setup } from "../types.js" */

/** @typedef {Preferences["types"][number]} Type */

export class Switches {
  /** @type {Map<HTMLInputElement, { type: Type | null, channel: string }>} */ #inputs = new Map();
  /** The table is made again only when this changes, which keeps the focus. */ #shape = "";
  #choices;
  #labels;
  #table;

  /** @param {Setup} setup @param {Choices} choices */
  constructor({ root, labels, signal }, choices) {
    this.#choices = choices;
    this.#labels = labels;
    this.element = part(root, "switches");
    this.#table = /** @type {HTMLTableElement} */ (part(root, "table"));
    listenUntil(signal)(this.#table, "change", ({ target }) => {
      const found = this.#inputs.get(target);
      if (found) choices.turn(found.type?.name ?? null, found.channel, target.checked);
    });
  }

  draw() {
    const { types, channels } = this.#choices.loaded;
    const isPosition = (/** @type {unknown} */ value) => typeof value === "boolean";
    const shape = JSON.stringify([types, channels], (_, value) => (isPosition(value) ? 0 : value));
    if (shape !== this.#shape) this.#build();
    this.#shape = shape;
    this.element.hidden = !types.length;
    for (const [input, { type, channel }] of this.#inputs) {
      const isFixed = !!type?.required && channel === "inbox";
      input.checked = isFixed || this.#choices.isOn(type?.name ?? null, channel);
      input.disabled = isFixed || this.#isOverruled(type, channel);
      input.classList.toggle("fixed", isFixed);
      input.part.toggle("on", input.checked);
    }
  }

  forget() {
    this.element.hidden = true;
    this.#table.replaceChildren();
    this.#inputs.clear();
    this.#shape = "";
  }

  /** Whether another switch keeps this one from mattering. @param {Type | null} type @param {string} channel */
  #isOverruled(type, channel) {
    const choices = this.#choices;
    if (!type) return false;
    if (!choices.isOn(null, channel)) return true;
    if (channel === "inbox" || type.required) return false;
    return !choices.isOn(null, "inbox") || !choices.isOn(type.name, "inbox");
  }

  #build() {
    const { types, channels } = this.#choices.loaded;
    this.forget();
    const head = this.#table.createTHead().insertRow();
    head.append(header("col", this.#labels.type), ...channels.map((c) => header("col", c.label)));
    const body = this.#table.createTBody();
    for (const type of [null, ...types]) this.#addRow(body.insertRow(), type);
  }

  /** @param {HTMLTableRowElement} row @param {Type | null} type Null for the main switches. */
  #addRow(row, type) {
    const name = type?.label ?? this.#labels.all_notifications;
    row.part = type ? "type" : "main";
    const heading = row.appendChild(header("row", name));
    const hint = type?.required ? heading.appendChild(create("small", "hint")) : null;
    if (hint) {
      hint.id = `hint-${row.rowIndex}`;
      write(hint, this.#labels.required);
    }
    for (const channel of this.#choices.loaded.channels) {
      const cell = row.insertCell();
      if (type && !Object.hasOwn(type.channels, channel.name)) continue;
      // The label makes the whole cell a target.
      const label = cell.appendChild(document.createElement("label"));
      const input = label.appendChild(create("input", "switch"));
      Object.assign(input, { type: "checkbox", role: "switch" });
      input.ariaLabel = `${name}, ${channel.label}`;
      if (hint && channel.name === "inbox") input.setAttribute("aria-describedby", hint.id);
      this.#inputs.set(input, { type, channel: channel.name });
    }
  }
}

/** @param {string} scope @param {string} text */
function header(scope, text) {
  return Object.assign(document.createElement("th"), { scope, textContent: text });
}
