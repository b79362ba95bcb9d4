// The preferences page: the switches, the timing, and the lists of what is watched and muted.

import { editsOf } from "../edits/edits.js";
import { StatusLine } from "../edits/status-line.js";
import { loadBundle } from "../loader.js";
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
  /** @type {import("../timing/timing.js").Timing | undefined} */ #timing;
  #lacksTiming = false;
  #setup;

  /** @param {Setup} setup */
  constructor(setup) {
    const { root, connection, signal, redraw } = setup;
    const edits = editsOf(connection);
    const { choices } = edits;
    this.#status = new StatusLine(setup, edits);
    this.#choices = choices;
    this.#setup = setup;
    this.#sections = [
      new Switches(setup, choices),
      new RuleList(setup, choices, "watched"),
      new RuleList(setup, choices, "muted"),
    ];

    const on = listenUntil(signal);
    on(edits, "change", redraw);
    on(choices, "saved", () => this.#saySaved());
    on(part(root, "retry"), "click", () => {
      choices.invalidate();
      this.#loadTiming();
    });
    this.#loadTiming();
  }

  #saySaved() {
    const { signal, redraw } = this.#setup;
    clearTimeout(this.#savedTimer);
    this.#savedTimer = setTimeout(() => {
      this.#savedTimer = 0;
      if (!signal.aborted) redraw();
    }, SAVED_MS);
  }

  /** Its code loads only on a site that has a channel. */
  async #loadTiming() {
    const { root, signal, redraw } = this.#setup;
    if (!part(root, "timing")) return;
    const bundle = await loadBundle("timing").catch(() => null);
    if (signal.aborted) return;
    this.#lacksTiming = !bundle;
    if (this.#timing) this.#timing.load();
    else if (bundle) this.#timing = new bundle.Timing(this.#setup, () => this.#saySaved());
    redraw();
  }

  get failure() {
    return this.#status.failure;
  }

  get state() {
    const { state, failures } = this.#choices;
    if (failures.length) return "";
    if (state !== "ready") return state;
    if (this.#lacksTiming || this.#timing?.hasFailed) return "error";
    const isEmpty = this.#sections.every((section) => section.element.hidden);
    if (isEmpty && !part(this.#setup.root, "timing")) return "no_preferences";
    return this.#savedTimer ? "saved" : "";
  }

  draw() {
    for (const section of this.#sections) section.draw();
    this.#timing?.draw();
    this.#choices.refresh();
    this.#status.draw();
  }

  saveNow() {}

  forget() {
    for (const section of this.#sections) section.forget();
    this.#timing?.forget();
  }
}
