// A custom element that runs a Tag for as long as it is in the page, with one account and language.

import { connect } from "../connection.js";
import { dropRenderedItems } from "./shadow.js";

/** @import { Connection } from "../connection.js" */
/** @import { Tag } from "./tag.js" */

let elementsInPage = 0;

/** @param {string} name @param {typeof Tag<any>} Kind @param {string} bundle */
export function defineElement(name, Kind, bundle) {
  class TagElement extends HTMLElement {
    static observedAttributes = ["data-options", "data-labels", "unread", "status"];
    /** @type {Tag<any> | undefined} */ #tag;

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
      if (connection !== this.#tag.connection || name === "data-labels") this.#start(connection);
      else this.#tag.draw();
    }

    /** @param {Connection} connection */
    #start(connection) {
      this.#tag?.end();
      this.#tag = new Kind(this, connection, bundle);
      this.#tag.start();
      this.#tag.draw();
    }
  }

  // After a deploy, htmx or Turbo may load a second version of this file.
  if (!customElements.get(name)) customElements.define(name, TagElement);
}
