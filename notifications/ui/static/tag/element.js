// A custom element that runs a Tag for as long as it is in the page, with one account and language.

import { connect } from "../connection.js";
import { loadBundle } from "../loader.js";
import { listenUntil } from "./dom.js";
import { dropRenderedItems } from "./shadow.js";

/** @import { Connection } from "../connection.js" */
/** @import { Tag } from "./tag.js" */

const RESTARTS = ["data-labels", "data-subjects", "data-state"];

let elementsInPage = 0;

/** @param {string} name @param {string} bundle @param {typeof Tag<any>} [Kind] */
export function defineElement(name, bundle, Kind) {
  class TagElement extends HTMLElement {
    static observedAttributes = ["data-options", "unread", "status", ...RESTARTS];
    /** @type {Tag<any> | Later | undefined} */ #tag;

    connectedCallback() {
      if (!this.dataset.options) return;
      elementsInPage++;
      this.#start(connect(JSON.parse(this.dataset.options)));
    }

    disconnectedCallback() {
      const tag = this.#tag;
      if (!tag) return;
      elementsInPage--;
      this.#tag = undefined;
      tag.end();
      // A swap to a page with no tag is often a sign-out.
      setTimeout(() => elementsInPage || tag.connection.check());
    }

    /**
     * A morph keeps the element and gives it the next page's attributes, perhaps another account's.
     * @param {string} name @param {string | null} old @param {string | null} value
     */
    attributeChangedCallback(name, old, value) {
      if (!this.#tag || old === value) return;
      queueMicrotask(() => dropRenderedItems(this)); // the children are morphed next
      const hasOptions = name === "data-options" && value;
      const connection = hasOptions ? connect(JSON.parse(value)) : this.#tag.connection;
      if (connection !== this.#tag.connection || RESTARTS.includes(name)) this.#start(connection);
      else this.#tag.draw();
    }

    /** @param {Connection} connection */
    #start(connection) {
      this.#tag?.end();
      /** @type {any} */ const First = Kind && !this.dataset.subjects ? Kind : Later;
      this.#tag = new First(this, connection, bundle, Kind);
      this.#tag?.start();
      this.#tag?.draw();
    }
  }

  // After a deploy, htmx or Turbo may load a second version of this file.
  if (!customElements.get(name)) customElements.define(name, TagElement);
}

/** Stands in for a tag until rare.js has loaded. */
class Later {
  /** @type {Tag<any> | undefined} */ tag;
  /** @type {unknown[]} */ missed = [];
  life = new AbortController();

  /** @param {HTMLElement} element @param {Connection} connection @param {string} bundle @param {any} Kind */
  constructor(element, connection, bundle, Kind) {
    const on = listenUntil(this.life.signal);
    this.connection = connection;
    this.start = async () => {
      const rare = await loadBundle("rare").catch(() => {});
      rare?.startTag(this, element, bundle, Kind);
    };
    on(connection, "received", ({ detail }) => this.tag || this.missed.push(detail));
    on(connection, "stale", this.start);
  }

  draw() {
    this.tag?.draw();
  }

  end() {
    this.tag?.end();
    this.life.abort();
  }
}
