// The part of the bell that loads when it is first needed: the panel's contents, and the toasts.

import { editsOf } from "../edits/edits.js";
import { adoptStyles, stylesOf } from "../loader.js";
import { listenUntil } from "../tag/dom.js";
import { Toasts } from "../toasts/toasts.js";
import { Panel } from "./panel.js";

/** @import { Item, Setup } from "../types.js" */

export class Views {
  #edits;
  #panel;
  #toasts;

  /** @param {Setup} setup */
  constructor(setup) {
    adoptStyles(setup.root, stylesOf("views"));
    this.#edits = editsOf(setup.connection);
    this.#panel = new Panel(setup, this.#edits);
    this.#toasts = new Toasts(setup, this.#edits);
    listenUntil(setup.signal)(this.#edits, "change", setup.redraw);
  }

  /** The count, with the changes that are not saved yet. */
  get unread() {
    return this.#edits.changes.unread;
  }

  get failure() {
    return this.#panel.failure;
  }

  get state() {
    return this.#panel.state;
  }

  draw() {
    this.#panel.draw();
  }

  /** @param {Item[]} arrived What came while this was loading. */
  catchUp(arrived) {
    for (const item of arrived) this.announce(item);
    this.#toasts.dropRead();
  }

  /** @param {Item} item */
  announce(item) {
    this.#toasts.add(item);
  }

  saveNow() {
    this.#edits.changes.saveNow();
  }

  forget() {
    this.#panel.forget();
    this.#toasts.forget();
  }
}
