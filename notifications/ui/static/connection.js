// A page's connection to one account's inbox: its count, its status, its events and its routes.

import { parseFrame } from "./stream/frames.js";
import { Received } from "./stream/received.js";
import { askIfSignedIn, isPage, request } from "./stream/requests.js";
import { SharedStream } from "./stream/shared-stream.js";

/** @import { Options, Report, Status } from "./types.js" */

const MAX_RECHECK_SECONDS = 30;
// What a tab tells the others when it leaves its page or its login. Else it tells them its name.
const LEFT = "left";

/** @type {Map<string, Connection>} */
const connections = new Map();

/** The page's one connection for an account. @param {Options} options */
export function connect(options) {
  const name = `${options.url} ${options.account}`;
  const connection = connections.get(name) ?? new Connection(name, options);
  connections.set(name, connection);
  return connection.renew(options);
}

export class Connection extends EventTarget {
  /** @type {Status} */ status = "connecting";
  /** False while the server only lets this browser poll. */
  live = true;
  /** True from `stop()` until `start()`. */
  stopped = false;
  /** @type {BroadcastChannel | undefined} To the tabs of every account. */ #otherTabs;
  #name;
  #options;
  #stream;
  #received;
  #newestId;
  #rechecks = 0;
  #recheckTimer = 0;

  /** @param {string} name @param {Options} options */
  constructor(name, options) {
    super();
    this.unread = options.unread;
    this.#name = name;
    this.#options = options;
    this.#received = new Received(name);
    this.#newestId = Number(options.cursor ?? Infinity) || 0;
    this.#stream = new SharedStream({
      // Frames are in one language, so tabs in another have a stream of their own.
      name: () => `${name} ${this.#options.locale}`,
      cursor: this.#newestId,
      heartbeat: options.heartbeat,
      subscribe: (cursor, signal) => this.#subscribe(cursor, signal),
      onReport: (report) => this.#hear(report),
    });
    this.#followPage();
    this.#attach();
    this.#otherTabs?.postMessage(name);
  }

  /** A page was just drawn for this account, so it is the one signed in. @param {Options} options */
  renew(options) {
    const { headers, locale } = this.#options;
    this.#options = { ...options, headers: { ...headers, ...options.headers } };
    for (const other of connections.values()) {
      if (other === this || other.#options.url !== options.url) continue;
      if (other.status === "signed-out") continue;
      other.#signOut();
      other.check(); // unless that page came from a history cache
    }
    this.#signIn();
    if (options.locale !== locale && this.#stream.joined) this.#stream.join();
    return this;
  }

  /** The id of the newest item that this tab knows of. */
  get position() {
    return this.#newestId;
  }

  /** Those of the page that was drawn last. */
  get options() {
    return this.#options;
  }

  start() {
    this.stopped = false;
    this.status = "connecting";
    this.#stream.join();
    this.#emit("change");
  }

  stop() {
    this.stopped = true;
    this.#stream.leave();
    if (this.status !== "signed-out") this.status = "offline";
    this.#emit("change");
  }

  /** @param {string} route @param {object} [query] @param {{ signal?: AbortSignal }} [options] */
  async get(route, query, { signal } = {}) {
    return (await this.#fetch(route, query, { signal })).json();
  }

  /** @param {string} route @param {object} body @param {{ signal?: AbortSignal }} [options] */
  async post(route, body, { signal } = {}) {
    const init = {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      keepalive: true, // a click on an item also leaves the page
      signal,
    };
    const reply = await this.counted(this.#fetch(route, {}, init).then((each) => each.json()));
    if (this.#stream.lastReport.wait) this.#stream.catchUp(); // no stream tells the other tabs
    return reply;
  }

  /** Take the count from the answer to a request that has just begun. @param {Promise<any>} answer */
  async counted(answer) {
    const reportBefore = this.#stream.lastReport;
    const reply = await answer;
    // A count that the stream sent meanwhile may be the newer one.
    if (reportBefore === this.#stream.lastReport) this.unread = reply.unread;
    this.#emit("change");
    return reply;
  }

  /** Ask who is signed in. An open stream outlives its cookie, and a stopped tab has no stream. */
  async check() {
    let answer = await askIfSignedIn(this.#options);
    if (answer === "page") answer = await askIfSignedIn(this.#options); // one page proves nothing
    if (answer === "yes") this.#signIn();
    if (answer === "no" || answer === "page") this.#signOut();

    // A login page can't be told from a maintenance page, except that the latter ends.
    clearTimeout(this.#recheckTimer);
    const inDoubt = answer === "page" || (answer === "no answer" && this.#rechecks > 0);
    this.#rechecks = inDoubt ? this.#rechecks + 1 : 0;
    if (!inDoubt) return;
    const seconds = Math.min(2 ** this.#rechecks, MAX_RECHECK_SECONDS);
    this.#recheckTimer = setTimeout(() => document.hidden || this.check(), seconds * 1000);
  }

  #signIn() {
    if (this.status !== "signed-out") return;
    this.status = this.stopped ? "offline" : "connecting";
    this.#attach();
    this.#emit("change");
  }

  #signOut() {
    if (this.status === "signed-out") return;
    this.#stream.leave();
    this.status = "signed-out";
    this.unread = 0;
    this.#otherTabs?.postMessage(LEFT);
    this.#emit("change");
  }

  #followPage() {
    const wake = () => {
      if (this.#stream.joined) this.#stream.catchUp();
      this.#attach();
      this.check();
    };
    const restore = () => {
      this.#received.recall();
      wake();
    };
    addEventListener("online", () => this.#stream.reopen());
    addEventListener("offline", () => this.#stream.reopen());
    addEventListener("focus", () => this.stopped && this.check());
    addEventListener("pagehide", () => this.#detach());
    addEventListener("pageshow", (event) => event.persisted && restore());
    document.addEventListener("freeze", () => this.#detach());
    document.addEventListener("resume", restore);
    document.addEventListener("visibilitychange", () => document.hidden || wake());
  }

  #attach() {
    this.#otherTabs ??= new BroadcastChannel(this.#options.url);
    this.#otherTabs.onmessage = ({ data }) => {
      if (data === this.#name) this.#signIn();
      else if (data !== LEFT || this.stopped) this.check();
    };
    if (!this.#stream.joined && !this.stopped && this.status !== "signed-out") this.#stream.join();
  }

  /** A stream, a lock or a message would keep the page out of the back/forward cache. */
  #detach() {
    this.#stream.leave();
    this.#otherTabs?.postMessage(LEFT);
    this.#otherTabs?.close();
    this.#otherTabs = undefined;
  }

  /** @param {number} cursor @param {AbortSignal} signal */
  #subscribe(cursor, signal) {
    const query = { ready: true, last_event_id: cursor || "start" };
    return this.#fetch("subscribe", query, { signal, headers: { Accept: "text/event-stream" } });
  }

  /** @param {string} route @param {object | undefined} query @param {RequestInit} init */
  async #fetch(route, query, init) {
    const reply = await request(this.#options, route, query, init);
    if (reply.status === 401) this.#signOut();
    if (isPage(reply)) await this.check();
    if (isPage(reply) || !reply.ok) throw new Error(`${route}: ${reply.status}`, { cause: reply });
    return reply;
  }

  /** @param {Report} report */
  #hear({ to, unread = 0, live = true, frames = [], whole, failed }) {
    const newestBefore = this.#newestId;
    if (failed) this.status = "offline";
    if (to !== undefined) {
      // Ids go back when a database is restored. But a poll may also end halfway through a replay.
      const mayHaveMore = !live && frames.some((text) => parseFrame(text).event === "notification");
      this.#newestId = whole && !mayHaveMore ? to : Math.max(to, newestBefore);
      this.unread = unread;
      this.live = live;
      this.status = "live";
    }
    this.#emit("change");
    if (whole) this.#emit("stale");
    for (const frame of frames) {
      const { event, data } = parseFrame(frame);
      const isItem = event === "notification";
      // A replay for one tab reaches them all.
      if (isItem && (data.id <= newestBefore || !this.#received.add(data))) continue;
      this.#emit("frame", frame);
      if (isItem) this.#emit("received", data);
      if (event === "silent-sync") this.#emit(data.type === "inbox" ? "stale" : "sync", data);
    }
  }

  /** @param {string} type @param {unknown} [detail] */
  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
    document.dispatchEvent(new CustomEvent(`notifications:${type}`, { detail }));
  }
}
