// What is inside the bell's panel: a listing that runs while the panel is open.

import { Listing } from "../list/listing.js";
import { onPress, opensElsewhere } from "../list/pointer.js";
import { listenUntil, part } from "../tag/dom.js";
import { close, isOpen } from "./popover.js";

/** @import { Edits } from "../edits/edits.js" */
/** @import { Setup } from "../types.js" */

const PAGE = 20;
const NEAR_END_PIXELS = 100;

export class Panel {
  #setup;
  #edits;
  #element;
  #listing;
  #hasLoadedSinceOpening = false;

  /** @param {Setup} setup @param {Edits} edits */
  constructor(setup, edits) {
    this.#setup = setup;
    this.#edits = edits;
    this.#element = part(setup.root, "panel");
    const unreadOnly = part(setup.root, "filter").ariaPressed === "true";
    this.#listing = new Listing(setup, edits, {
      pageSize: PAGE,
      filter: { unreadOnly, archived: false, type: "" },
      pins: true,
      isOpen: () => isOpen(this.#element),
      afterLoad: () => this.#readOnOpen(),
    });
    this.#listen();
    if (isOpen(this.#element)) this.#listing.feed.reload();
  }

  get failure() {
    return this.#listing.failure;
  }

  get state() {
    return this.#listing.state;
  }

  draw() {
    this.#listing.draw();
    part(this.#element, "filter").ariaPressed = `${this.#listing.feed.filter.unreadOnly}`;
  }

  forget() {
    this.#listing.forget();
  }

  #listen() {
    const { signal, redraw } = this.#setup;
    const { feed, list } = this.#listing;
    const scroller = part(this.#element, "scroller");
    const on = listenUntil(signal);
    on(this.#element, "beforetoggle", ({ newState }) => newState === "closed" && this.#closing());
    on(this.#element, "toggle", () => {
      this.#edits.failures.chooseAgain();
      if (!isOpen(this.#element)) return list.clear();
      feed.reload();
      redraw();
      scroller.scrollTop = 0;
    });
    on(this.#element, "keydown", (event) => {
      if (event.key !== "ArrowDown" || event.target.closest("li")) return;
      event.preventDefault();
      list.focusFirst();
    });
    on(scroller, "scroll", () => {
      const { scrollHeight, scrollTop, clientHeight } = scroller;
      const isNearEnd = scrollTop > 0 && scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
      if (isNearEnd && feed.state === "ready") feed.loadOlder();
    });
    onPress(this.#element, (...press) => this.#press(...press), signal);
  }

  #closing() {
    this.#hasLoadedSinceOpening = false;
    this.#listing.feed.rewind();
    this.#edits.actions.giveUp(false);
    // The next click may be on "Sign out".
    this.#edits.changes.saveNow();
  }

  /** Once, so that "Mark as unread" lasts. The rows still show which of them were new. */
  #readOnOpen() {
    const { feed, list } = this.#listing;
    const isWanted = this.#setup.root.host.hasAttribute("read-on-open");
    if (!isWanted || this.#hasLoadedSinceOpening) return;
    this.#hasLoadedSinceOpening = true;
    for (const { item, element } of list.rows.filter((row) => !row.item.read_at)) {
      element.part.add("fresh");
      feed.keep(item);
    }
    this.#listing.markAllRead();
  }

  /** @param {string} action @param {HTMLElement} control @param {MouseEvent} event */
  #press(action, control, event) {
    const { unreadOnly } = this.#listing.feed.filter;
    if (action === "filter") this.#listing.filter({ unreadOnly: !unreadOnly });
    if (control instanceof HTMLAnchorElement && staysOnPage(control, event)) close(this.#element);
  }
}

/** Whether a click goes to a #fragment of this page. @param {HTMLAnchorElement} anchor @param {MouseEvent} event */
function staysOnPage(anchor, event) {
  const [page, fragment] = anchor.href.split("#");
  return !opensElsewhere(event) && fragment !== undefined && page === location.href.split("#")[0];
}
