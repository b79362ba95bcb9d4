// The items of a list, as the server last gave them: their pages, their filter and their reloads.

import { applyChange } from "../edits/changes.js";
import { PATIENCE_MS } from "../loader.js";
import { keyOf } from "../row/item.js";

/** @import { Connection } from "../connection.js" */
/** @import { Change, Filter, Item } from "../types.js" */

const MOST_PINNED = 100;

/** The order of a list. @param {Item} a @param {Item} b */
export function pinnedThenNewest(a, b) {
  return Number(!!b.isPinned) - Number(!!a.isPinned) || b.id - a.id;
}

export class Feed {
  /** @type {"loading" | "ready" | "error"} */ state = "loading";
  isLoadingOlder = false;
  /** @type {Item[]} Newest first. */ #items = [];
  /** @type {Item[]} Items that stay although the filter no longer matches. */ #kept = [];
  /** @type {Item[]} The unread urgent ones, however old. */ #pinned = [];
  /** @type {AbortController | undefined} */ #request;
  /** @type {Filter | undefined} A filter that was taken back, as its list didn't load. */
  #failedFilter;
  #loadedFilter;
  #pageSize;
  #pins;
  #wanted;
  #nextBefore = 0;
  #isStale = false;
  #connection;
  #onChange;

  /**
   * @param {Connection} connection
   * @param {{ pageSize: number, filter: Filter, pins?: boolean }} start
   * @param {(wasAsked: boolean) => void} onChange Told whether the user asked for another list.
   */
  constructor(connection, { pageSize, filter, pins }, onChange) {
    /** The filter that the user has asked for. */
    this.filter = this.#loadedFilter = filter;
    this.#pageSize = this.#wanted = pageSize;
    this.#pins = pins;
    this.#connection = connection;
    this.#onChange = onChange;
  }

  /** A new filter shows at once, on what is loaded. */
  get items() {
    const matching = this.#items.filter((item) => this.matches(item));
    const all = [...this.#kept, ...matching, ...this.#pinned];
    const byKey = new Map(all.map((item) => [keyOf(item), item]));
    return [...byKey.values()].sort(pinnedThenNewest);
  }

  /** Items with a lower id have not been loaded. It is 0 if there are none. */
  get nextBefore() {
    return this.#nextBefore;
  }

  /** @param {Item} item */
  matches(item) {
    const { unreadOnly, archived, type } = this.filter;
    if (archived !== !!item.archived_at) return false;
    return !(unreadOnly && item.read_at) && (!type || item.type === type);
  }

  /** The next load brings at least this many. @param {number} count */
  want(count) {
    this.#wanted = Math.max(this.#wanted, count);
  }

  /** Something has changed. A load that is under way ends first, so a burst makes two. */
  reload() {
    if (this.#request) this.#isStale = true;
    else this.#load();
  }

  loadOlder() {
    if (this.isLoadingOlder || !this.#nextBefore) return;
    this.#wanted = this.#items.length + this.#pageSize;
    // A reload that is under way goes on until it has as many.
    if (!this.#request) this.#load(this.#nextBefore);
    this.isLoadingOlder = true;
    this.#onChange(false);
  }

  /** A new item shouldn't push the oldest one out of an open list. */
  makeRoom() {
    if (this.#wanted < this.#items.length + this.#pageSize) this.#wanted++;
  }

  /** @param {Filter} filter */
  setFilter(filter) {
    this.filter = filter;
    this.#kept = [];
    this.#wanted = this.#pageSize;
    this.#loadAsAsked();
  }

  retry() {
    if (this.#failedFilter === undefined) this.#loadAsAsked();
    else this.setFilter(this.#failedFilter);
  }

  /** @param {Item} item */
  keep(item) {
    if (this.filter.unreadOnly) this.#kept.push(item);
  }

  /** The server has confirmed this, so a load that began earlier is out of date. @param {Change} change */
  apply(change) {
    /** @param {Item[]} items */
    const changed = (items) => items.flatMap((item) => applyChange(change, item) ?? []);
    this.#items = changed(this.#items);
    this.#kept = changed(this.#kept);
    this.#pinned = changed(this.#pinned);
    const back = change.kind === "undo" && !this.filter.archived && change.item;
    if (back) {
      const others = this.#items.filter(({ id }) => id !== back.id);
      this.#items = [...others, { ...back, isPinned: false }].sort(pinnedThenNewest);
      if (back.isPinned) this.#pinned.push(back);
      if (back.read_at) this.keep(back);
    }
    this.#cancel();
  }

  /** Stop loading, and go back to the first page. */
  rewind() {
    this.#cancel();
    if (this.#items.length > this.#pageSize) this.#nextBefore = this.#items[this.#pageSize - 1].id;
    this.#items = this.#items.slice(0, this.#pageSize);
    this.#kept = [];
    this.#wanted = this.#pageSize;
    this.#failedFilter = undefined;
    this.state = this.#items.length ? "ready" : "loading";
  }

  clear() {
    this.#items = [];
    this.#pinned = [];
    this.#nextBefore = 0;
    this.rewind();
  }

  #cancel() {
    this.#request?.abort();
    this.#request = undefined;
    this.isLoadingOlder = false;
  }

  #loadAsAsked() {
    this.state = "loading";
    this.#load();
    this.#onChange(true);
  }

  async #load(before = 0) {
    this.#cancel();
    const request = new AbortController();
    this.#request = request;
    this.#isStale = false;
    const wasAsked = this.state === "loading";
    const fetches = Promise.all([
      this.#fetch(before, request.signal),
      before ? this.#pinned : this.#fetchPinned(request.signal),
    ]);
    const [loaded, pinned] = await fetches.catch(() => /** @type {const} */ ([null, null]));
    if (request.signal.aborted) return;
    this.#request = undefined;
    this.isLoadingOlder = false;
    if (loaded) {
      this.#items = loaded.items;
      this.#pinned = pinned;
      this.#nextBefore = loaded.nextBefore;
      this.#loadedFilter = this.filter;
      this.#failedFilter = undefined;
    } else if (this.filter !== this.#loadedFilter) {
      this.#failedFilter = this.filter;
      this.filter = this.#loadedFilter;
    }
    this.state = loaded ? "ready" : "error";
    if (this.#isStale) this.#load();
    this.#onChange(wasAsked);
  }

  /** @param {number} before @param {AbortSignal} cancelled */
  async #fetch(before, cancelled) {
    const items = before ? [...this.#items] : [];
    const { unreadOnly, archived, type } = this.filter;
    do {
      const limit = Math.max(this.#wanted - items.length, 1);
      const query = { before: before || "", limit, unread_only: unreadOnly, archived, type };
      const page = await this.#get(query, cancelled);
      items.push(...page.items);
      before = page.next_before ?? 0;
    } while (before && items.length < this.#wanted);
    return { items, nextBefore: before };
  }

  /** @param {AbortSignal} cancelled */
  async #fetchPinned(cancelled) {
    if (!(this.#pins && this.#connection.options.urgent)) return [];
    const query = { urgent: true, unread_only: true, limit: MOST_PINNED };
    const { items } = await this.#get(query, cancelled);
    return items.map((item) => ({ ...item, isPinned: true }));
  }

  /**
   * @param {object} query @param {AbortSignal} cancelled
   * @returns {Promise<{ items: Item[], next_before: number | null }>}
   */
  #get(query, cancelled) {
    const signal = AbortSignal.any([cancelled, AbortSignal.timeout(PATIENCE_MS)]);
    return this.#connection.get("items", query, { signal });
  }
}
