// The preferences page: the switches, and the lists of what is watched and muted.

import { editsOf } from "../edits/edits.js";
import { StatusLine } from "../edits/status-line.js";
import { listenUntil, part } from "../tag/dom.js";
import { RuleList } from "./rules.js";
import { Switches } from "./switches.js";

/** @import { Setup } from "../types.js" */

const SAVED_MS = 2500;

export class Views {
  #choices;
  #sections;
  #status;
  #savedTimer = 0;

  /** @param {Setup} setup */
  constructor(setup) {
    const { root, connection, signal, redraw } = setup;
    const edits = editsOf(connection);
    const { choices } = edits;
    this.#status = new StatusLine(setup, edits);
    this.#choices = choices;
    this.#sections = [
      new Switches(setup, choices),
      new RuleList(setup, choices, "watched"),
      new RuleList(setup, choices, "muted"),
    ];

    const on = listenUntil(signal);
    on(edits, "change", redraw);
    on(choices, "saved", () => {
      clearTimeout(this.#savedTimer);
      this.#savedTimer = setTimeout(() => {
        this.#savedTimer = 0;
        if (!signal.aborted) redraw();
      }, SAVED_MS);
    });
    on(part(root, "retry"), "click", () => choices.invalidate());
  }

  get failure() {
    return this.#status.failure;
  }

  get state() {
    const { state, failures } = this.#choices;
    if (failures.length) return "";
    if (state !== "ready") return state;
    if (this.#sections.every((section) => section.element.hidden)) return "no_preferences";
    return this.#savedTimer ? "saved" : "";
  }

  draw() {
    for (const section of this.#sections) section.draw();
    this.#choices.refresh();
    this.#status.draw();
  }

  saveNow() {}

  forget() {
    for (const section of this.#sections) section.forget();
  }
}
