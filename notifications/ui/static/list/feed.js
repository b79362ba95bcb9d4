// The items of a list, as the server last gave them: their pages, their filter and their reloads.

import { applyChange } from "../edits/changes.js";
import { PATIENCE_MS } from "../loader.js";

/** @import { Connection } from "../connection.js" */
/** @import { Change, Filter, Item } from "../types.js" */

/** What stays the same when a group grows, which its id doesn't. @param {Item} item */
export function keyOf(item) {
  return item.group_id ? `group ${item.group_id}` : item.id;
}

export class Feed {
  /** @type {"loading" | "ready" | "error"} */ state = "loading";
  isLoadingOlder = false;
  /** @type {Item[]} Newest first. */ #items = [];
  /** @type {Item[]} Items that stay although the filter no longer matches. */ #kept = [];
  /** @type {AbortController | undefined} */ #request;
  /** @type {Filter | undefined} A filter that was taken back, as its list didn't load. */
  #failedFilter;
  #loadedFilter;
  #pageSize;
  #wanted;
  #nextBefore = 0;
  #isStale = false;
  #connection;
  #onChange;

  /**
   * @param {Connection} connection
   * @param {{ pageSize: number, filter: Filter }} start
   * @param {(wasAsked: boolean) => void} onChange Told whether the user asked for another list.
   */
  constructor(connection, { pageSize, filter }, onChange) {
    /** The filter that the user has asked for. */
    this.filter = this.#loadedFilter = filter;
    this.#pageSize = this.#wanted = pageSize;
    this.#connection = connection;
    this.#onChange = onChange;
  }

  /** A new filter shows at once, on what is loaded. */
  get items() {
    const matching = this.#items.filter((item) => this.matches(item));
    const byKey = new Map([...this.#kept, ...matching].map((item) => [keyOf(item), item]));
    return [...byKey.values()].sort((a, b) => b.id - a.id);
  }

  /** Items with a lower id have not been loaded. It is 0 if there are none. */
  get nextBefore() {
    return this.#nextBefore;
  }

  /** @param {Item} item */
  matches(item) {
    const { unreadOnly, type } = this.filter;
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
    const loaded = await this.#fetch(before, request.signal).catch(() => null);
    if (request.signal.aborted) return;
    this.#request = undefined;
    this.isLoadingOlder = false;
    if (loaded) {
      this.#items = loaded.items;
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
    const { unreadOnly, type } = this.filter;
    do {
      const limit = Math.max(this.#wanted - items.length, 1);
      const query = { before: before || "", limit, unread_only: unreadOnly, type };
      const signal = AbortSignal.any([cancelled, AbortSignal.timeout(PATIENCE_MS)]);
      const page = await this.#connection.get("items", query, { signal });
      items.push(...page.items);
      before = page.next_before ?? 0;
    } while (before && items.length < this.#wanted);
    return { items, nextBefore: before };
  }
}
