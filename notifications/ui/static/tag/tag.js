// What every tag does: it writes its labels and its status line, loads the code that draws the
// rest, and leaves nothing of an account in the page once that account has gone.

import { loadBundle, Outdated } from "../loader.js";
import { listenUntil, part, write, writeLabels } from "./dom.js";
import { ensureShadowRoot } from "./shadow.js";

/** @import { Connection } from "../connection.js" */
/** @import { Item, Labels, TagViews } from "../types.js" */

/** @template {TagViews} V */
export class Tag {
  /** @type {V | undefined} */ views;
  /** @type {"" | "loading" | "error" | "outdated"} How loading the views went. */ #loading = "";
  #life = new AbortController();
  signal = this.#life.signal;

  /** @param {HTMLElement} element @param {Connection} connection @param {string} bundle */
  constructor(element, connection, bundle) {
    this.element = element;
    this.connection = connection;
    this.bundle = bundle;
    /** @type {Labels} */
    this.labels = JSON.parse(element.dataset.labels ?? "{}");
    this.root = ensureShadowRoot(element);
    writeLabels(this.root, this.labels);
    for (const child of this.root.children) {
      if (element.dataset.lang) child.setAttribute("lang", element.dataset.lang);
      else child.removeAttribute("lang");
    }
    const on = listenUntil(this.signal);
    on(connection, "change", () => {
      if (connection.status === "signed-out") this.forget();
      this.draw();
    });
    on(part(this.root, "retry"), "click", () => {
      this.root.getElementById("panel")?.focus({ preventScroll: true });
      this.loadViews();
    });
    // Back may show this page again, to whoever has the browser by then.
    on(window, "pagehide", () => this.putAway());
    this.#startPush().catch(() => {}); // the rest works without it, and the next page tries again
  }

  start() {
    listenUntil(this.signal)(this.connection, "stale", () => this.loadViews());
    this.loadViews();
  }

  end() {
    this.putAway();
    this.#life.abort();
  }

  draw() {
    const { connection, root } = this;
    this.views?.draw();
    this.element.setAttribute("unread", `${connection.unread}`);
    this.element.setAttribute("status", connection.status);

    const [state, failure] = [this.views?.state ?? this.#loading, this.views?.failure];
    const isSignedOut = connection.status === "signed-out";
    part(root, "retry").hidden = isSignedOut || !(failure?.canRetry || state === "error");
    // Not `:has()`, which WebKit fails to match again when rows come.
    const content = part(root, "content");
    content?.classList.toggle("empty", !content.querySelector("li"));
    if (state === "loading" && !failure && root.querySelector(".rendered")) return;
    const message = (!isSignedOut && failure?.reason) || this.labels[this.#message(state)];
    write(part(root, "message"), message ?? "");
    part(root, "status").classList.toggle("speaking", !!message);
  }

  putAway() {
    this.views?.saveNow();
    this.forget();
  }

  forget() {
    this.views?.forget();
    this.root.querySelector(".rendered")?.remove();
  }

  async loadViews() {
    if (this.views || this.#loading === "loading") return;
    this.#loading = "loading";
    this.draw();
    const { root, connection, labels, signal } = this;
    try {
      const { Views } = await loadBundle(this.bundle);
      if (signal.aborted) return;
      this.views = new Views({ root, connection, labels, signal, redraw: () => this.draw() });
    } catch (error) {
      if (signal.aborted) return;
      this.#loading = error instanceof Outdated ? "outdated" : "error";
    }
    this.afterLoading();
    this.draw();
  }

  /** The views have loaded, or have failed to. */
  afterLoading() {}

  async #startPush() {
    const { root, connection, labels, signal } = this;
    const { push } = JSON.parse(this.element.dataset.options ?? "{}");
    if (!push) return;
    /** @type {Item[]} What this tab shows while that code loads must not be pushed either. */
    const shown = [];
    const loading = new AbortController();
    listenUntil(loading.signal)(connection, "received", ({ detail }) => {
      if (!document.hidden) shown.push(detail);
    });
    const { startPush } = await loadBundle("push").finally(() => loading.abort());
    if (!signal.aborted) startPush({ root, connection, labels, signal }, push, shown);
  }

  /** The name of the label that matters most just now. @param {string} state */
  #message(state) {
    const { status, stopped } = this.connection;
    if (status === "signed-out") return "signed_out";
    if (state === "outdated" || status !== "offline") return state;
    if (stopped) return state === "error" ? state : "stopped";
    return "offline";
  }
}
