// What the tags share that have no panel: the badge and the watch button.

import { listenUntil } from "./dom.js";
import { ensureShadowRoot } from "./shadow.js";

/** @import { Connection } from "../connection.js" */
/** @import { Labels } from "../types.js" */

export class SmallTag {
  #life = new AbortController();
  signal = this.#life.signal;
  on = listenUntil(this.signal);

  /** @param {HTMLElement} element @param {Connection} connection */
  constructor(element, connection) {
    this.element = element;
    this.connection = connection;
    this.root = ensureShadowRoot(element);
    /** @type {Labels} */
    this.labels = JSON.parse(element.dataset.labels ?? "{}");
    this.on(connection, "change", () => this.draw());
  }

  start() {}

  draw() {}

  end() {
    this.#life.abort();
  }
}
