// A tag's status line, as it tells of failures. On a page it then floats over the screen, since the
// tag itself may have been scrolled away.

import { isReachable, listenUntil, part, write } from "../tag/dom.js";

/** @import { Edits } from "./edits.js" */
/** @import { Setup } from "../types.js" */

export class StatusLine {
  #element;
  #floats;
  #report;

  /** @param {Setup} setup @param {Edits} edits @param {() => boolean} [isOpen] Only for a panel. */
  constructor({ root, labels, signal }, edits, isOpen) {
    this.#element = part(root, "status");
    this.#floats = !isOpen;
    const speaker = isOpen
      ? { place: "panel", isAvailable: isOpen }
      : { place: "page", isAvailable: () => isReachable(root.host) };
    this.#report = edits.failures.addSpeaker(speaker, labels, signal);
    const on = listenUntil(signal);
    part(root, "give-up").title = labels.close;
    on(part(root, "retry"), "click", () => edits.retry());
    on(part(root, "give-up"), "click", () => {
      root.getElementById("panel")?.focus({ preventScroll: true });
      edits.giveUp();
    });
  }

  get failure() {
    return this.#report();
  }

  draw() {
    const { failure } = this;
    write(part(this.#element, "about"), failure?.about ?? "");
    part(this.#element, "give-up").hidden = !failure;
    if (!this.#floats || !this.#element.isConnected) return;
    this.#element.popover = failure ? "manual" : null;
    if (failure) this.#element.togglePopover(true);
  }
}
