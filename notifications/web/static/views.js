// The part of the bell that loads when it is first needed: the panel's contents, and the toasts.

import { changesOf } from "./changes.js";
import { listenUntil } from "./dom.js";
import { Panel } from "./panel.js";
import { Toasts } from "./toasts.js";

/** @import { Item, Setup } from "./types.js" */

export class Views {
  #changes;
  #panel;
  #toasts;

  /** @param {Setup} setup @param {Item[]} arrived What came while this was loading. */
  constructor(setup, arrived) {
    this.#changes = changesOf(setup.connection);
    this.#panel = new Panel(setup, this.#changes);
    this.#toasts = new Toasts(setup, this.#changes);
    listenUntil(setup.signal)(this.#changes, "change", setup.redraw);
    for (const item of arrived) this.announce(item);
    this.#toasts.dropRead();
  }

  /** The count, with the changes that are not saved yet. */
  get unread() {
    return this.#changes.unread;
  }

  get state() {
    return this.#panel.state;
  }

  draw() {
    this.#panel.draw();
  }

  /** @param {Item} item */
  announce(item) {
    this.#toasts.add(item);
  }

  saveNow() {
    this.#changes.saveNow();
  }

  /** Leave no item in the page. */
  forget() {
    this.#panel.forget();
    this.#toasts.forget();
  }
}
