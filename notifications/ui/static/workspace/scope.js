// A connection as the tags of one workspace see it: only their items, and a count of those.
// All of a browser's workspaces share the one stream, whose own count is of the whole inbox.

import { briefly } from "../edits/doubt.js";
import { covering } from "../row/subjects.js";
import { Batch } from "./batch.js";

/** @import { Connection } from "../connection.js" */
/** @import { Item } from "../types.js" */

const MAX_UNREAD = 1000;
const RETRY_MS = 5000;

/** @type {WeakMap<Connection, { batch: Batch, scopes: Map<string, Scope> }>} */
const byConnection = new WeakMap();

/**
 * The tags that have the same subjects share one.
 * @param {Connection} connection @param {HTMLElement} element
 * @param {AbortSignal} signal Aborts when the element leaves.
 * @param {Item[]} missed What arrived while this code was loading.
 */
export function scopeOf(connection, element, signal, missed) {
  const { subjects = "[]", count, options = "{}" } = element.dataset;
  const shared = byConnection.get(connection) ?? { batch: counter(connection), scopes: new Map() };
  byConnection.set(connection, shared);
  const scope = shared.scopes.get(subjects) ?? new Scope(connection, subjects, shared.batch);
  shared.scopes.set(subjects, scope);
  scope.serve(Number(count), Number(JSON.parse(options).cursor) || 0, signal);
  queueMicrotask(() => {
    for (const item of missed) scope.receive(item); // by now, the tag is listening
  });
  return scope;
}

/** @param {Connection} connection */
function counter(connection) {
  return new Batch(async (of, signal) => {
    const upTo = connection.position;
    const query = { of, up_to: Number.isFinite(upTo) ? upTo : "" };
    const { counts } = await connection.get("items/counts", query, { signal });
    return counts.map((/** @type {number} */ count) => ({ count, upTo }));
  });
}

class Scope extends EventTarget {
  /** The server's count, of the items up to an id. */ #counted = { count: 0, upTo: 0 };
  /** @type {Set<number>} The unread items that have come since. */ #later = new Set();
  #tags = 0;
  #retryTimer = 0;
  #connection;
  #json;
  /** @type {(string | null)[]} */ #subjects;
  #batch;

  /** @param {Connection} whole @param {string} json Of the subjects. @param {Batch} batch */
  constructor(whole, json, batch) {
    super();
    this.#connection = whole;
    this.#json = json;
    this.#subjects = JSON.parse(json);
    this.#batch = batch;
    whole.addEventListener("change", () => this.#emit("change"));
    whole.addEventListener("received", (event) => {
      this.receive(/** @type {CustomEvent<Item>} */ (event).detail);
    });
    whole.addEventListener("stale", () => {
      this.#recount();
      this.#emit("stale");
    });
  }

  get unread() {
    if (this.status === "signed-out") return 0;
    return Math.min(this.#counted.count + this.#later.size, MAX_UNREAD);
  }

  get status() {
    return this.#connection.status;
  }

  get stopped() {
    return this.#connection.stopped;
  }

  get options() {
    return { ...this.#connection.options, scope: this.#json };
  }

  /** A tag has come, with the count that it was drawn with. @param {number} count @param {number} upTo @param {AbortSignal} signal */
  serve(count, upTo, signal) {
    signal.addEventListener("abort", () => this.#tags--);
    if (this.#tags++) return;
    this.#take({ count, upTo });
    if (this.status === "live") this.#recount(); // or else the stream's start will ask for that
  }

  /** @param {Item} item */
  receive(item) {
    const above = item.subject ? covering(item.subject) : [null];
    if (!above.some((subject) => this.#subjects.includes(subject))) return;
    // A merge into a group is followed by a `stale`.
    const isNew = !item.read_at && (item.count ?? 1) === 1 && item.id > this.#counted.upTo;
    if (isNew) this.#later.add(item.id);
    this.#emit("change");
    this.#emit("received", item);
  }

  /** @param {string} route @param {object} [query] @param {{ signal?: AbortSignal }} [options] */
  get(route, query, options) {
    const scope = route === "items" ? { subjects: this.#json } : {};
    return this.#connection.get(route, { ...query, ...scope }, options);
  }

  /** @param {string} route @param {any} body @param {{ signal?: AbortSignal }} [options] */
  post(route, body, options) {
    const scope = body.up_to === undefined ? {} : { subjects: this.#subjects };
    const answer = this.#connection.post(route, { ...body, ...scope }, options);
    return route.startsWith("me/") ? answer : this.counted(answer);
  }

  /** Have the count include what a request has done. @param {Promise<any>} answer */
  async counted(answer) {
    const reply = await answer;
    await briefly(this.#recount());
    return reply;
  }

  async #recount() {
    clearTimeout(this.#retryTimer);
    if (!this.#tags || this.status === "signed-out") return;
    const before = [...this.#later];
    const answer = await this.#batch.ask(this.#subjects);
    clearTimeout(this.#retryTimer);
    // Even those above its id, which goes back if the newest items went while the tab was away.
    for (const id of answer ? before : []) this.#later.delete(id);
    if (answer) this.#take(answer);
    else if (this.status === "live") this.#retryTimer = setTimeout(() => this.#recount(), RETRY_MS);
  }

  /** @param {{ count: number, upTo: number }} counted */
  #take({ count, upTo }) {
    this.#counted = { count, upTo };
    for (const id of this.#later) if (id <= upTo) this.#later.delete(id);
    this.#emit("change");
  }

  /** @param {string} type @param {unknown} [detail] */
  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
