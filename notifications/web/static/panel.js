// What is inside the bell's panel: the header's buttons, and a list that follows the inbox.

import { applyChange } from "./changes.js";
import { listenUntil, part, write } from "./dom.js";
import { Feed } from "./feed.js";
import { List } from "./list.js";
import { onPress } from "./pointer.js";
import { close, isOpen } from "./popover.js";

/** @import { Changes } from "./changes.js" */
/** @import { Change, Item, Setup } from "./types.js" */

const NEAR_END_PIXELS = 100;

export class Panel {
  #connection;
  #changes;
  #labels;
  #redraw;
  #element;
  #scroller;
  #feed;
  #list;
  #wasSignedOut = false;

  /** @param {Setup} setup @param {Changes} changes */
  constructor({ root, connection, labels, signal, redraw }, changes) {
    this.#connection = connection;
    this.#changes = changes;
    this.#labels = labels;
    this.#redraw = redraw;
    this.#element = part(root, "panel");
    this.#scroller = part(root, "scroller");
    this.#feed = new Feed(connection, (wasAsked) => this.#feedChanged(wasAsked));
    this.#feed.unreadOnly = part(root, "filter").ariaPressed === "true";
    this.#list = new List({
      area: part(root, "content"),
      fallback: this.#element,
      template: /** @type {HTMLTemplateElement} */ (root.getElementById("list")),
      labels,
      changes,
      signal,
      redraw,
      onUse: (item) => this.#feed.keep(item),
    });
    this.#listen(signal);
    if (this.#isOpen) this.#feed.reload();
  }

  /** What the status line should tell, if anything. */
  get state() {
    const { state, unreadOnly } = this.#feed;
    if (this.#changes.failures.length) return "unsaved";
    if (state !== "ready") return state;
    if (this.#list.newest) return "";
    return unreadOnly ? "empty_unread" : "empty";
  }

  draw() {
    const feed = this.#feed;
    if (this.#isOpen) {
      // If the status line went, a list that is scrolled to its end would slide into the space.
      const status = part(this.#element, "status");
      status.style.minHeight = this.#list.isHeld ? `${status.offsetHeight}px` : "";
      this.#list.show(feed.items, (item) => this.#isLoaded(item));
    }
    part(this.#element, "filter").ariaPressed = `${feed.unreadOnly}`;
    part(this.#element, "mark-all").ariaDisabled = `${!this.#canMarkAll}`;
    this.#drawMoreButton();
  }

  forget() {
    this.#wasSignedOut = this.#connection.status === "signed-out";
    this.#feed.clear();
    this.#list.clear();
  }

  get #isOpen() {
    return isOpen(this.#element);
  }

  get #canMarkAll() {
    return !!this.#list.newest && this.#changes.unread > 0;
  }

  /** Whether the feed would have this item if it still existed. @param {Item} item */
  #isLoaded(item) {
    return item.id >= this.#feed.nextBefore && !(this.#feed.unreadOnly && item.read_at);
  }

  #drawMoreButton() {
    const button = part(this.#element, "more");
    const hasMore = !!this.#feed.nextBefore;
    // Like the status line, it keeps its space while the list is held.
    button.hidden = !hasMore && (button.hidden || !this.#list.isHeld);
    button.style.visibility = hasMore ? "" : "hidden";
    write(button, this.#feed.isLoadingOlder ? this.#labels.loading : this.#labels.more);
  }

  /** @param {AbortSignal} signal */
  #listen(signal) {
    const on = listenUntil(signal);
    on(this.#connection, "stale", () => this.#refresh());
    on(this.#connection, "received", () => {
      this.#feed.makeRoom();
      this.#refresh();
    });
    on(this.#connection, "change", () => {
      if (!this.#wasSignedOut || this.#connection.status === "signed-out") return;
      this.#wasSignedOut = false;
      this.#refresh();
    });
    on(this.#changes, "saved", ({ detail }) => {
      this.#feed.apply(detail);
      if (this.#isOpen) this.#feed.reload();
    });
    on(this.#element, "beforetoggle", ({ newState }) => newState === "closed" && this.#closing());
    on(this.#element, "toggle", () => {
      if (!this.#isOpen) return this.#list.clear();
      this.#feed.reload();
      this.#redraw();
      this.#scroller.scrollTop = 0;
    });
    on(this.#element, "keydown", (event) => {
      if (event.key !== "ArrowDown" || event.target.closest("li")) return;
      event.preventDefault();
      this.#list.focusFirst();
    });
    on(this.#scroller, "scroll", () => {
      const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
      const isNearEnd = scrollTop > 0 && scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
      if (isNearEnd && this.#feed.state === "ready") this.#feed.loadOlder();
    });
    onPress(this.#element, (...press) => this.#press(...press), signal);
  }

  /** A closed panel keeps its items, to open at once, only for as long as they are right. */
  #refresh() {
    if (this.#isOpen) this.#feed.reload();
    else this.#feed.clear();
  }

  #closing() {
    this.#feed.rewind();
    this.#changes.giveUp();
    // Undo is out of reach now, and the next click may be on "Sign out".
    this.#changes.saveNow();
  }

  /** @param {boolean} wasAsked */
  #feedChanged(wasAsked) {
    if (wasAsked) this.#list.releaseTouch();
    this.#redraw();
    if (this.#feed.state !== "ready") return;
    this.#changes.giveUp(this.#changes.failures.filter((change) => this.#isMade(change)));
  }

  /** A change whose answer was lost may have been made all the same. @param {Change} change */
  #isMade(change) {
    const { items, nextBefore } = this.#feed;
    const canTell = change.item ? this.#isLoaded(change.item) : !nextBefore;
    return canTell && items.every((item) => applyChange(change, item) === item);
  }

  /** @param {string} action @param {HTMLElement} control @param {MouseEvent} event */
  #press(action, control, event) {
    if (action === "mark-all") this.#markAllRead();
    if (action === "filter") {
      this.#scroller.scrollTop = 0;
      this.#list.release();
      this.#feed.filter(!this.#feed.unreadOnly);
    }
    if (action === "more") {
      this.#list.focusLast();
      this.#feed.loadOlder();
    }
    if (action === "retry") {
      this.#changes.retry();
      if (this.#feed.state === "error") {
        this.#list.release();
        this.#feed.retry();
      }
    }
    if (control instanceof HTMLAnchorElement && staysOnPage(control, event)) close(this.#element);
  }

  /** Only as far as was drawn: the user has not seen what came since. */
  #markAllRead() {
    const { newest } = this.#list;
    if (!newest || !this.#canMarkAll) return;
    const unseen = this.#feed.items.filter((item) => item.id > newest.id && !item.read_at);
    this.#changes.markReadUpTo(newest.id, this.#changes.unread - unseen.length);
  }
}

/** Whether a click goes to a #fragment of this page. @param {HTMLAnchorElement} anchor @param {MouseEvent} event */
function staysOnPage(anchor, event) {
  const opensElsewhere = event.button || event.ctrlKey || event.metaKey || event.shiftKey;
  const [page, fragment] = anchor.href.split("#");
  return !opensElsewhere && fragment !== undefined && page === location.href.split("#")[0];
}
