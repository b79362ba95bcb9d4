// The items of a list, as the server last gave them: their pages, their filter and their reloads.

import { applyChange } from "./changes.js";
import { PATIENCE_MS } from "./loader.js";

/** @import { Connection } from "./connection.js" */
/** @import { Change, Item } from "./types.js" */

const PAGE = 20;

export class Feed {
  /** @type {"loading" | "ready" | "error"} */ state = "loading";
  /** The filter that the user has asked for. */
  unreadOnly = false;
  isLoadingOlder = false;
  /** @type {Item[]} Newest first. */ #items = [];
  /** @type {Item[]} Items that stay although the filter no longer matches. */ #kept = [];
  /** @type {AbortController | undefined} */ #request;
  /** @type {boolean | undefined} A filter that was taken back, as its list didn't load. */
  #failedFilter;
  #loadedUnreadOnly = false;
  #wanted = PAGE;
  #nextBefore = 0;
  #isStale = false;
  #connection;
  #onChange;

  /**
   * @param {Connection} connection
   * @param {(wasAsked: boolean) => void} onChange Told whether the user asked for another list.
   */
  constructor(connection, onChange) {
    this.#connection = connection;
    this.#onChange = onChange;
  }

  /** A new filter shows at once, on what is loaded. */
  get items() {
    const matching = this.#items.filter((item) => !(this.unreadOnly && item.read_at));
    const byId = new Map([...this.#kept, ...matching].map((item) => [item.id, item]));
    return [...byId.values()].sort((a, b) => b.id - a.id);
  }

  /** Items with a lower id have not been loaded. It is 0 if there are none. */
  get nextBefore() {
    return this.#nextBefore;
  }

  /** Something has changed. A load that is under way ends first, so a burst makes two. */
  reload() {
    if (this.#request) this.#isStale = true;
    else this.#load();
  }

  loadOlder() {
    if (this.#request || !this.#nextBefore) return;
    this.#wanted = this.#items.length + PAGE;
    this.#load(this.#nextBefore);
    this.isLoadingOlder = true;
    this.#onChange(false);
  }

  /** A new item shouldn't push the oldest one out of an open list. */
  makeRoom() {
    if (this.#wanted < this.#items.length + PAGE) this.#wanted++;
  }

  /** @param {boolean} unreadOnly */
  filter(unreadOnly) {
    this.unreadOnly = unreadOnly;
    this.#kept = [];
    this.#wanted = PAGE;
    this.#loadAsAsked();
  }

  retry() {
    if (this.#failedFilter === undefined) this.#loadAsAsked();
    else this.filter(this.#failedFilter);
  }

  /** @param {Item} item */
  keep(item) {
    if (this.unreadOnly) this.#kept.push(item);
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
    if (this.#items.length > PAGE) this.#nextBefore = this.#items[PAGE - 1].id;
    this.#items = this.#items.slice(0, PAGE);
    this.#kept = [];
    this.#wanted = PAGE;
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
      this.#loadedUnreadOnly = this.unreadOnly;
      this.#failedFilter = undefined;
    } else if (this.unreadOnly !== this.#loadedUnreadOnly) {
      this.#failedFilter = this.unreadOnly;
      this.unreadOnly = this.#loadedUnreadOnly;
    }
    this.state = loaded ? "ready" : "error";
    if (this.#isStale) this.#load();
    this.#onChange(wasAsked);
  }

  /** @param {number} before @param {AbortSignal} cancelled */
  async #fetch(before, cancelled) {
    const items = before ? [...this.#items] : [];
    do {
      const limit = Math.max(this.#wanted - items.length, 1);
      const query = { before: before || "", limit, unread_only: this.unreadOnly };
      const signal = AbortSignal.any([cancelled, AbortSignal.timeout(PATIENCE_MS)]);
      const page = await this.#connection.get("items", query, { signal });
      items.push(...page.items);
      before = page.next_before ?? 0;
    } while (before && items.length < this.#wanted);
    return { items, nextBefore: before };
  }
}
