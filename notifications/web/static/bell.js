// The <notification-bell> element: its badge and its status. The server renders the markup, so
// that the badge is right before this runs. The list and the toasts load when first needed.

import { connect } from "./connection.js";
import { keepIconVisible } from "./contrast.js";
import { allBells, isReachable, listenUntil, part, withCount, write } from "./dom.js";
import { loadedViews, loadViews, Outdated } from "./loader.js";
import { close, isOpen, managePopover } from "./popover.js";
import { ensureShadowRoot } from "./shadow.js";

/** @import { Connection } from "./connection.js" */
/** @import { Item, Labels } from "./types.js" */
/** @import { Views } from "./views.js" */

const NOTICE_MS = 8000;

/** One account's bell, from when its element enters the page until it leaves or changes hands. */
class Bell {
  /** @type {Views | undefined} */ #views;
  /** @type {"" | "loading" | "error" | "outdated"} How loading the views went. */ #loading = "";
  /** @type {Item[]} What arrived while they were loading. */ #waiting = [];
  /** @type {HTMLElement | undefined} */ #notice;
  #life = new AbortController();
  #element;
  #root;
  #panel;
  #button;
  #filter;

  /** @param {HTMLElement} element @param {Connection} connection @param {Labels} labels */
  constructor(element, connection, labels) {
    this.connection = connection;
    this.labels = labels;
    this.#element = element;
    this.#root = ensureShadowRoot(element);
    this.#panel = part(this.#root, "panel");
    this.#button = part(this.#root, "button");
    this.#filter = part(this.#root, "filter");
    this.#filter.ariaPressed = "false";
    for (const node of this.#root.querySelectorAll("[data-label]")) {
      write(node, labels[node.getAttribute("data-label") ?? ""]);
    }
    this.#listen();
    this.#keepIconVisible();
    // After a swap, the last bell's changes may still be under way, and may yet fail.
    if (loadedViews || isOpen(this.#panel)) this.#loadViews();
  }

  end() {
    this.#putAway();
    this.#life.abort();
  }

  draw() {
    const { connection, labels } = this;
    this.#views?.draw();
    this.#element.setAttribute("unread", `${connection.unread}`);
    this.#element.setAttribute("status", connection.status);

    const count = this.#views?.unread ?? connection.unread;
    const badge = part(this.#root, "badge");
    badge.dataset.count = `${count}`;
    write(badge, count > 99 ? labels.overflow : `${count}`);
    this.#button.ariaLabel = withCount(count ? labels.title_unread : labels.title, count);

    const state = this.#views?.state ?? this.#loading;
    const hasFailed = state === "error" || state === "unsaved";
    write(part(this.#root, "message"), labels[this.#message(state)] ?? "");
    part(this.#panel, "retry").hidden = !hasFailed || connection.status === "signed-out";
  }

  /** The name of the label that matters most just now. @param {string} state */
  #message(state) {
    const { status, stopped } = this.connection;
    if (status === "signed-out") return "signed_out";
    if (state === "unsaved") return "error";
    if (state === "outdated" || status !== "offline") return state;
    if (stopped) return state === "error" ? state : "stopped";
    return "offline";
  }

  #listen() {
    const { signal } = this.#life;
    const on = listenUntil(signal);
    managePopover(this.#panel, this.#button, signal);
    on(this.connection, "change", () => {
      if (this.connection.status === "signed-out") this.#forget();
      this.draw();
    });
    on(this.connection, "received", ({ detail }) => this.#receive(detail));
    on(this.#button, "pointerenter", () => this.#loadViews());
    on(this.#panel, "toggle", () => isOpen(this.#panel) && this.#loadViews());
    on(this.connection, "stale", () => isOpen(this.#panel) && this.#loadViews());
    on(part(this.#panel, "retry"), "click", () => {
      this.#panel.focus();
      this.#loadViews();
    });
    // A press that comes before the list's code is kept for it.
    on(this.#filter, "click", ({ detail: clicks }) => {
      if (this.#views || clicks > 1) return;
      this.#filter.ariaPressed = `${this.#filter.ariaPressed !== "true"}`;
      this.#loadViews();
    });
    // Back may show this page again, to whoever has the browser by then.
    on(window, "pagehide", () => this.#putAway());
  }

  #keepIconVisible() {
    const { signal } = this.#life;
    const on = listenUntil(signal);
    const check = () => keepIconVisible(this.#element, this.#button);
    // A page changes its theme by an attribute, or with the system.
    const themes = new MutationObserver(check);
    themes.observe(document.documentElement, { attributes: true });
    themes.observe(document.body, { attributes: true });
    signal.addEventListener("abort", () => themes.disconnect());
    on(matchMedia("(prefers-color-scheme: dark)"), "change", check);
    on(window, "load", check);
    on(this.connection, "change", check);
    check();
  }

  #putAway() {
    close(this.#panel);
    this.#views?.saveNow();
    this.#forget();
  }

  #forget() {
    this.#waiting = [];
    this.#views?.forget();
    this.#notice?.remove();
  }

  /** @param {Item} item */
  #receive(item) {
    if (item.read_at || document.hidden || !this.#showsToasts()) return;
    if (this.#views) return this.#views.announce(item);
    this.#waiting.push(item);
    this.#loadViews();
  }

  /** Of several bells, the first that can be seen does. */
  #showsToasts() {
    const bells = allBells();
    return (bells.find(isReachable) ?? bells[0]) === this.#element;
  }

  async #loadViews() {
    if (this.#views || this.#loading === "loading") return;
    this.#loading = "loading";
    this.draw();
    const { signal } = this.#life;
    try {
      const { Views } = await loadViews();
      if (signal.aborted) return;
      const { connection, labels } = this;
      const redraw = () => this.draw();
      const setup = { root: this.#root, connection, labels, signal, redraw };
      this.#views = new Views(setup, this.#waiting);
    } catch (error) {
      if (signal.aborted) return;
      this.#loading = error instanceof Outdated ? "outdated" : "error";
      this.#filter.ariaPressed = "false";
      if (this.#waiting.length && !isOpen(this.#panel)) this.#showNotice();
    }
    this.#waiting = [];
    this.draw();
  }

  /** Stands in for a toast whose code could not be loaded. */
  #showNotice() {
    this.#notice?.remove();
    const notice = this.#root.appendChild(document.createElement("div"));
    Object.assign(notice, { part: "notice", popover: "manual", role: "alert" }).showPopover();
    write(notice, this.labels.outdated);
    setTimeout(() => notice.remove(), NOTICE_MS);
    this.#notice = notice;
  }
}

class NotificationBell extends HTMLElement {
  static observedAttributes = ["data-options", "data-labels", "unread", "status"];
  /** @type {Bell | undefined} */ #bell;

  connectedCallback() {
    if (this.dataset.options) this.#start(connect(JSON.parse(this.dataset.options)));
  }

  disconnectedCallback() {
    const bell = this.#bell;
    this.#bell = undefined;
    bell?.end();
    // A swap to a page with no bell is often a sign-out.
    if (bell) setTimeout(() => allBells().length || bell.connection.check());
  }

  /**
   * A morph keeps the element and gives it the next page's attributes, perhaps another account's.
   * @param {string} name @param {string | null} old @param {string | null} value
   */
  attributeChangedCallback(name, old, value) {
    if (!this.#bell || old === value) return;
    const hasOptions = name === "data-options" && value;
    const connection = hasOptions ? connect(JSON.parse(value)) : this.#bell.connection;
    if (connection !== this.#bell.connection || name === "data-labels") this.#start(connection);
    else this.#bell.draw();
  }

  /** @param {Connection} connection */
  #start(connection) {
    this.#bell?.end();
    this.#bell = new Bell(this, connection, JSON.parse(this.dataset.labels ?? "{}"));
    this.#bell.draw();
  }
}

// After a deploy, htmx or Turbo may load a second version of this file.
if (!customElements.get("notification-bell")) {
  customElements.define("notification-bell", NotificationBell);
}
