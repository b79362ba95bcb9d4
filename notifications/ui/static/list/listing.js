// A list that follows the inbox, with the buttons around it: the heart of the panel and of the page.

import { StatusLine } from "../edits/status-line.js";
import { isLeaving } from "../row/row.js";
import { listenUntil, part, write } from "../tag/dom.js";
import { Feed } from "./feed.js";
import { List } from "./list.js";
import { onPress } from "./pointer.js";

/** @import { Edits } from "../edits/edits.js" */
/** @import { Filter, Item, Setup } from "../types.js" */

/**
 * @typedef {object} Frame
 * @property {number} pageSize
 * @property {Filter} filter The one to start with.
 * @property {boolean} [hasDays]
 * @property {boolean} [pins] Unread urgent items stay at the top.
 * @property {() => boolean} [isOpen] Only for a list that can be closed.
 * @property {() => void} [afterLoad] The feed has answered, and the list is drawn.
 */

export class Listing {
  #setup;
  #edits;
  #frame;
  #box;
  #status;
  #wasSignedOut = false;

  /** @param {Setup} setup @param {Edits} edits @param {Frame} frame */
  constructor(setup, edits, frame) {
    const { root, connection, labels, signal, redraw } = setup;
    this.#setup = setup;
    this.#edits = edits;
    this.#frame = frame;
    this.#box = /** @type {HTMLElement} */ (root.getElementById("panel"));
    this.feed = new Feed(connection, frame, (wasAsked) => this.#feedChanged(wasAsked));
    this.list = new List({
      area: part(root, "content"),
      fallback: this.#box,
      template: /** @type {HTMLTemplateElement} */ (root.getElementById("list")),
      hasDays: !!frame.hasDays,
      labels,
      edits,
      signal,
      redraw,
      onUse: (item) => this.feed.keep(item),
    });
    this.#status = new StatusLine(setup, edits, frame.isOpen);
    this.#listen();
  }

  get failure() {
    return this.#status.failure;
  }

  /** What the status line should tell, if anything. */
  get state() {
    const { state, filter } = this.feed;
    if (state !== "ready") return state;
    if (this.list.rows.length) return "";
    if (filter.type) return "empty_filtered";
    if (filter.archived) return "empty_archive";
    return filter.unreadOnly ? "empty_unread" : "empty";
  }

  draw() {
    if (this.#isShown) {
      // If the status line went, a list that is scrolled to its end would slide into the space.
      const status = part(this.#box, "status");
      status.style.minHeight =
        this.list.isHeld && !status.popover ? `${status.offsetHeight}px` : "";
      this.list.show(this.feed.items, (item) => this.#isLoaded(item));
    }
    this.#status.draw();
    part(this.#box, "mark-all").ariaDisabled = `${!this.#canMarkAll}`;
    this.#drawMoreButton();
  }

  forget() {
    this.#wasSignedOut = this.#setup.connection.status === "signed-out";
    this.feed.clear();
    this.list.clear();
  }

  /** @param {Partial<Filter>} change */
  filter(change) {
    part(this.#box, "scroller").scrollTop = 0;
    this.list.release();
    this.list.endUndo();
    this.feed.setFilter({ ...this.feed.filter, ...change });
  }

  /** Only as far as was drawn: the user has not seen what came since. */
  markAllRead() {
    const { changes } = this.#edits;
    const { rows } = this.list;
    if (!this.#canMarkAll) return;
    const upTo = Math.max(...rows.map((row) => row.placed.id));
    const { type } = this.feed.filter;
    const views = this.feed.items.map((item) => changes.view(item));
    const unread = views.filter((view) => !view.read_at && !isLeaving(view));
    const unseen = unread.filter((item) => item.id > upTo).length;
    // A group that has grown in its place is newer than the first row.
    const grown = rows.map((row) => row.item).filter((item) => item.id > upTo);
    changes.markReadUpTo(upTo, type, (type ? unread.length : changes.unread) - unseen);
    for (const item of grown) changes.mark(item, true);
  }

  get #isShown() {
    return this.#frame.isOpen?.() ?? true;
  }

  get #canMarkAll() {
    const { changes } = this.#edits;
    const { filter, nextBefore, items } = this.feed;
    if (!this.list.rows.length || !changes.unread || filter.archived) return false;
    return !filter.type || !!nextBefore || items.some((item) => !changes.view(item).read_at);
  }

  /** Whether the feed would have this item if it still existed. @param {Item} item */
  #isLoaded(item) {
    if (item.isPinned && !item.read_at) return true;
    return item.id >= this.feed.nextBefore && this.feed.matches(item);
  }

  #drawMoreButton() {
    const { labels } = this.#setup;
    const button = part(this.#box, "more");
    const hasMore = !!this.feed.nextBefore;
    // Like the status line, it keeps its space while the list is held.
    button.hidden = !hasMore && (button.hidden || !this.list.isHeld);
    button.style.visibility = hasMore ? "" : "hidden";
    write(button, this.feed.isLoadingOlder ? labels.loading : labels.more);
  }

  #listen() {
    const { connection, signal } = this.#setup;
    const on = listenUntil(signal);
    on(connection, "stale", () => this.#refresh());
    on(connection, "received", () => {
      this.feed.makeRoom();
      this.#refresh();
    });
    on(connection, "change", () => {
      if (!this.#wasSignedOut || connection.status === "signed-out") return;
      this.#wasSignedOut = false;
      this.#refresh();
    });
    on(this.#edits.actions, "answered", () => this.#refresh());
    on(this.#edits.changes, "saved", ({ detail }) => {
      this.feed.apply(detail);
      if (this.#isShown) this.feed.reload();
    });
    onPress(this.#box, (action) => this.#press(action), signal);
  }

  /** A closed panel keeps its items, to open at once, only for as long as they are right. */
  #refresh() {
    if (this.#isShown) this.feed.reload();
    else this.feed.clear();
  }

  /** @param {boolean} wasAsked */
  #feedChanged(wasAsked) {
    if (wasAsked) this.list.releaseTouch();
    this.#setup.redraw();
    if (this.feed.state === "ready") this.#frame.afterLoad?.();
  }

  /** @param {string} action */
  #press(action) {
    if (action === "mark-all") this.markAllRead();
    if (action === "more") {
      this.list.focusLast();
      this.feed.loadOlder();
    }
    if (action === "retry" && this.feed.state === "error") {
      this.list.release();
      this.feed.retry();
    }
  }
}
