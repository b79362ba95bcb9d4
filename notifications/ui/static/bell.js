// The script of every tag. It defines their elements, and runs the bell's badge. The server renders
// the markup, so that the badge is right before this runs. The rest loads when first needed.

import { isLoaded } from "./loader.js";
import { keepIconVisible } from "./panel/contrast.js";
import { close, isOpen, managePopover } from "./panel/popover.js";
import { listenUntil, part, shortCount, showsToasts, withCount, write } from "./tag/dom.js";
import { defineElement } from "./tag/element.js";
import { Tag } from "./tag/tag.js";

/** @import { Item } from "./types.js" */

const NOTICE_MS = 8000;

const toasted = new WeakSet();

/** @extends {Tag<import("./panel/views.js").Views>} */
class Bell extends Tag {
  /** @type {Item[]} What arrived while the views were loading. */ #waiting = [];
  /** @type {HTMLElement | undefined} */ #notice;
  #panel = part(this.root, "panel");
  #button = part(this.root, "button");
  #filter = part(this.root, "filter");

  start() {
    this.#filter.ariaPressed = "false";
    this.#listen();
    this.#keepIconVisible();
    // After a swap, the last bell's changes may still be under way, and may yet fail.
    const isNeeded = isLoaded(this.bundle) || isOpen(this.#panel);
    if (isNeeded || hasOpenToasts(this.connection)) this.loadViews();
  }

  draw() {
    super.draw();
    const { connection, labels } = this;
    const count = this.views?.unread ?? connection.unread;
    const badge = part(this.root, "badge");
    badge.dataset.count = `${count}`;
    write(badge, shortCount(labels, count));
    this.#button.ariaLabel = withCount(labels, count ? "title_unread" : "title", count);
  }

  putAway() {
    close(this.#panel);
    super.putAway();
  }

  forget() {
    super.forget();
    this.#waiting = [];
    this.#notice?.remove();
  }

  afterLoading() {
    if (this.views) {
      this.views.catchUp(this.#waiting);
    } else {
      this.#filter.ariaPressed = "false";
      if (this.#waiting.length && !isOpen(this.#panel)) this.#showNotice();
    }
    this.#waiting = [];
  }

  #listen() {
    const on = listenUntil(this.signal);
    managePopover(this.#panel, this.#button, this.signal);
    on(this.connection, "received", ({ detail }) => this.#receive(detail));
    on(this.#button, "pointerenter", () => this.loadViews());
    on(this.#panel, "toggle", () => isOpen(this.#panel) && this.loadViews());
    on(this.connection, "stale", () => isOpen(this.#panel) && this.loadViews());
    // A press that comes before the list's code is kept for it.
    on(this.#filter, "click", ({ detail: clicks }) => {
      if (this.views || clicks > 1) return;
      this.#filter.ariaPressed = `${this.#filter.ariaPressed !== "true"}`;
      this.loadViews();
    });
  }

  #keepIconVisible() {
    const on = listenUntil(this.signal);
    const check = () => keepIconVisible(this.element, this.#button);
    // A page changes its theme by an attribute, or with the system.
    const themes = new MutationObserver(check);
    themes.observe(document.documentElement, { attributes: true });
    themes.observe(document.body, { attributes: true });
    this.signal.addEventListener("abort", () => themes.disconnect());
    on(matchMedia("(prefers-color-scheme: dark)"), "change", check);
    on(window, "load", check);
    on(this.connection, "change", check);
    check();
  }

  /** @param {Item} item */
  #receive(item) {
    if (item.read_at || item.quiet || !showsToasts(this.element)) return;
    if (document.hidden && !this.connection.options.urgent?.includes(item.type)) return;
    if (toasted.has(item)) return; // by the bell of another workspace that has it
    toasted.add(item);
    if (this.views) return this.views.announce(item);
    this.#waiting.push(item);
    this.loadViews();
  }

  /** Stands in for a toast whose code could not be loaded. */
  #showNotice() {
    this.#notice?.remove();
    const notice = this.root.appendChild(document.createElement("div"));
    Object.assign(notice, { part: "notice", popover: "manual", role: "alert" }).showPopover();
    write(notice, this.labels.outdated);
    setTimeout(() => notice.remove(), NOTICE_MS);
    this.#notice = notice;
  }
}

/** Of urgent items, as open-toasts.js keeps them. @param {Bell["connection"]} connection */
function hasOpenToasts({ options: { urgent, url, account, scope = "" } }) {
  try {
    return urgent && localStorage.getItem(`notifications urgent ${url} ${account}${scope}`);
  } catch {}
}

// All here, as a page that was swapped in with another nonce may not start a script of its own.
defineElement("notification-bell", "views", Bell);
defineElement("notification-inbox", "inbox", Tag);
defineElement("notification-preferences", "preferences", Tag);
defineElement("notification-badge", "badge");
defineElement("notification-watch-button", "watch");
