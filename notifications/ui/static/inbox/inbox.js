// The inbox page. It takes over from the rows that the server rendered, and keeps its filter in the
// page's address.

import { editsOf } from "../edits/edits.js";
import { Listing } from "../list/listing.js";
import { onPress, opensElsewhere } from "../list/pointer.js";
import { listenUntil, part, shortCount, write } from "../tag/dom.js";
import { Place } from "./place.js";

/** @import { Filter, Setup } from "../types.js" */

const PAGE = 50;

export class Views {
  #setup;
  #edits;
  #listing;
  #place;
  #types;
  /** @type {Filter | undefined} The one that the controls and the address show. */ #shownFilter;

  /** @param {Setup} setup */
  constructor(setup) {
    const { root, signal, redraw } = setup;
    this.#setup = setup;
    this.#edits = editsOf(setup.connection);
    this.#types = root.querySelector("select");
    this.#listing = new Listing(setup, this.#edits, {
      pageSize: PAGE,
      filter: this.#filterInAddress(),
      hasDays: true,
      afterLoad: () => this.#place.restore(),
    });
    this.#place = new Place(setup, this.#listing, PAGE);
    this.#listing.feed.reload();

    const on = listenUntil(signal);
    on(this.#edits, "change", redraw);
    on(part(root, "header"), "change", () => this.#filter({ type: this.#types?.value }));
    onPress(part(root, "header"), (...press) => this.#press(...press), signal);
  }

  get failure() {
    return this.#listing.failure;
  }

  get state() {
    return this.#listing.state;
  }

  draw() {
    const { root, labels } = this.#setup;
    const { feed, list } = this.#listing;
    const rendered = feed.state === "ready" ? root.querySelector(".rendered") : null;
    const links = [...(rendered?.querySelectorAll("[part=link]") ?? [])];
    const focused = links.findIndex((link) => link.matches(":focus"));
    rendered?.remove();
    this.#listing.draw();
    list.rows[focused]?.focus({ preventScroll: true });

    const count = feed.filter.type ? 0 : this.#edits.changes.unread;
    write(part(root, "count"), count ? shortCount(labels, count) : "");
    if (feed.filter !== this.#shownFilter) this.#showFilter(feed.filter);
  }

  saveNow() {
    this.#place.remember();
    this.#edits.changes.saveNow();
  }

  forget() {
    this.#listing.forget();
  }

  /** @returns {Filter} */
  #filterInAddress() {
    const query = new URLSearchParams(location.search);
    const option = [...(this.#types?.options ?? [])].find((o) => o.value === query.get("type"));
    const archived = query.get("archived") === "1";
    const unreadOnly = query.get("unread") === "1" && !archived;
    return { unreadOnly, archived, type: option?.value ?? "" };
  }

  /** @param {Filter} filter */
  #showFilter(filter) {
    const isFirst = !this.#shownFilter;
    this.#shownFilter = filter;
    if (this.#types) this.#types.value = filter.type;
    for (const tab of this.#setup.root.querySelectorAll("[part~=tab]")) {
      const its = filterOf(tab);
      const isCurrent = its.unreadOnly === filter.unreadOnly && its.archived === filter.archived;
      tab.setAttribute("href", addressOf({ ...filter, ...its }));
      tab.ariaCurrent = `${isCurrent}`;
      tab.part.toggle("current", isCurrent);
    }
    // The state is Turbo's or htmx's, if there is one.
    if (!isFirst) history.replaceState(history.state, "", addressOf(filter));
  }

  /** @param {string} action @param {HTMLElement} control @param {MouseEvent} event */
  #press(action, control, event) {
    if (action !== "tab" || opensElsewhere(event)) return;
    event.preventDefault();
    this.#filter(filterOf(control));
  }

  /** @param {Partial<Filter>} change */
  #filter(change) {
    this.#setup.root.querySelector(".rendered")?.remove();
    this.#place.giveUp();
    this.#listing.filter(change);
  }
}

/** @param {Element} tab */
function filterOf(tab) {
  return { unreadOnly: tab.part.contains("filter"), archived: tab.part.contains("archived") };
}

/** The host's own parameters stay. @param {Filter} filter */
function addressOf({ unreadOnly, archived, type }) {
  const { href, searchParams: query } = new URL(location.href);
  for (const name of ["unread", "archived", "type", "before"]) query.delete(name);
  if (unreadOnly) query.set("unread", "1");
  if (archived) query.set("archived", "1");
  if (type) query.set("type", type);
  return Object.assign(new URL(href), { search: `${query}`, hash: "" }).href;
}
