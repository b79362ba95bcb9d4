/** @import { Options, Report, Status } from "./types.js" */

/** @type {Record<string, Connection>} */
const connections = {};
const { locks } = navigator;

/** The page's one connection for an account. @param {Options} options */
export function connect(options) {
  const name = `${options.url} ${options.account}`;
  connections[name] ??= new Connection(name, options);
  return connections[name].renew(options);
}

/** The tab with the lock holds the stream, and reports to all. Each has its own cursor. */
export class Connection extends EventTarget {
  /** @type {Status} */ status = "connecting";
  /** @type {AbortController | undefined} */ #session;
  /** @type {AbortController | undefined} */ #stream;
  /** @type {BroadcastChannel | undefined} */ #tabs;
  /** @type {Report} */ #last = {};
  #name;
  #options;
  #cursor;
  #received = new Set();
  #timer = 0;
  #failures = 0;
  #stopped = false;

  /** @param {string} name @param {Options} options */
  constructor(name, options) {
    super();
    this.#name = name;
    this.#options = options;
    this.#cursor = Number(options.cursor ?? Infinity) || 0;
    this.unread = options.unread;

    // An open stream outlives its cookie. Check ours when another account appears, and when shown.
    const check = () => this.#session && this.get("badge").catch(() => {});
    const accounts = new BroadcastChannel(options.url);
    accounts.onmessage = ({ data }) => (data === name ? this.renew(options) : check());
    accounts.postMessage(name);

    const wake = () => {
      if (this.#session && (locks || !document.hidden)) this.#ask();
      else this.#join();
      check();
    };
    const reopen = () => {
      this.#failures = 0;
      if (this.#stream) this.#open();
    };
    addEventListener("online", reopen);
    addEventListener("offline", reopen);
    // A stream or a lock would keep the page out of the back/forward cache.
    addEventListener("pagehide", () => this.#leave());
    addEventListener("pageshow", (event) => event.persisted && wake());
    document.addEventListener("freeze", () => this.#leave());
    document.addEventListener("resume", wake);
    document.addEventListener("visibilitychange", () => (locks && document.hidden) || wake());
    this.#join();
  }

  /** A page was just drawn for this account, so it is signed in. @param {Options} options */
  renew(options) {
    Object.assign(this.#options.headers, options.headers);
    if (this.status === "signed-out") this.start();
    return this;
  }

  start() {
    this.status = "connecting";
    this.#stopped = false;
    this.#join();
  }

  /** @param {Status} status */
  stop(status = "offline") {
    this.#stopped = true;
    this.#leave();
    this.#last = {};
    this.status = status;
    this.#emit("change");
  }

  /** @param {string} route @param {object} [query] */
  async get(route, query) {
    return (await this.#fetch(route, query)).json();
  }

  /** @param {string} route @param {object} body */
  async post(route, body) {
    const last = this.#last;
    const headers = { "Content-Type": "application/json" };
    // keepalive, as a click on an item also leaves the page.
    const init = { method: "POST", headers, body: JSON.stringify(body), keepalive: true };
    const reply = await (await this.#fetch(route, {}, init)).json();
    // A count that the stream sent meanwhile may be the newer one.
    if (last === this.#last) this.unread = reply.unread;
    this.#emit("change");
    if (this.#last.wait) this.#ask(); // no stream is open to tell the other tabs
    return reply;
  }

  /** @param {string} route @param {object} [query] @param {RequestInit} [init] */
  async #fetch(route, query, init) {
    const { url, account, headers } = this.#options;
    const target = new URL(route, new URL(url, location.href));
    target.search = `${new URLSearchParams({ ...query, account })}`;
    const reply = await fetch(target, {
      redirect: "manual",
      signal: AbortSignal.timeout(30000),
      ...init,
      headers: { ...headers, ...init?.headers },
    });
    // A redirect (status 0) or a page is the host's login.
    const page = reply.ok && reply.headers.get("Content-Type")?.includes("html");
    if (page || !reply.status || reply.status === 401) {
      this.unread = 0;
      this.stop("signed-out");
    }
    if (page || !reply.ok) throw new Error(`${route}: ${reply.status}`);
    return reply;
  }

  #join(steal = false) {
    this.#leave();
    if (this.#stopped || (!locks && document.hidden)) return;
    this.#session = new AbortController();
    const { signal } = this.#session;
    const lead = () => {
      if (signal.aborted) return;
      this.#open();
      return new Promise((release) => signal.addEventListener("abort", release));
    };
    // Plain HTTP has no locks. There each visible tab holds its own stream.
    if (!locks) return lead();
    this.#tabs = new BroadcastChannel(this.#name);
    this.#tabs.onmessage = ({ data }) => {
      if (typeof data === "number") this.#answer(data);
      else if (!this.#stream) this.#hear(data); // a replaced leader may wake and report old news
    };
    this.#ask();
    // An AbortError is another tab's theft. Any other means that locks are blocked.
    locks
      .request(this.#name, steal ? { steal } : { signal }, lead)
      .catch((error) => signal.aborted || (error.name === "AbortError" ? this.#join() : lead()));
  }

  #leave() {
    clearTimeout(this.#timer);
    this.#session?.abort();
    this.#stream?.abort();
    this.#tabs?.close();
    this.#session = this.#stream = this.#tabs = undefined;
  }

  /** Tell the leader this tab's cursor. Its answer is a report. */
  #ask() {
    if (this.#stream) return this.#answer(this.#cursor);
    this.#tabs?.postMessage(this.#cursor);
    this.#expect(2000);
  }

  /** A tab that is behind gets the server's replay. @param {number} cursor */
  #answer(cursor) {
    const { wait, to, unread } = this.#last;
    if (!this.#stream) return;
    if (cursor === to) this.#tabs?.postMessage({ from: to, to, unread, whole: true });
    else if (wait || to !== undefined) this.#open(Math.min(cursor, this.#cursor));
    else this.#tabs?.postMessage({});
  }

  /** Silence means a stalled stream, or a frozen leader. @param {number} ms */
  #expect(ms) {
    clearTimeout(this.#timer);
    const reopen = () => (this.#last.wait ? this.#open() : this.#retry(0, true));
    const steal = () => this.#session && this.#join(true);
    // Followers wait longer, so that a leader that is awake acts first.
    const grace = 1000 + Math.random() * 1000;
    this.#timer = this.#stream ? setTimeout(reopen, ms) : setTimeout(steal, ms + grace);
  }

  /** Not EventSource, which hides the status and the retry, and takes no headers. */
  async #open(from = this.#cursor) {
    this.#stream?.abort();
    this.#stream = new AbortController();
    const { signal } = this.#stream;
    let [to, unread, retry, ready, text] = [from, 0, 0, false, ""];
    /** @type {string[]} */ let frames = [];
    this.#report({});
    try {
      const query = { ready: true, last_event_id: from || "start" };
      const headers = { Accept: "text/event-stream" };
      const { body } = await this.#fetch("subscribe", query, { signal, headers });
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
        if (signal.aborted) return;
        const parts = (text + chunk.value).split("\n\n");
        text = parts.pop() ?? "";
        for (const frame of parts) {
          const { id, event, data, retry: ms } = parse(frame);
          frames.push(frame);
          retry = Number(ms ?? retry);
          if (id) to = Number(id) || 0;
          unread = data?.unread ?? unread;
          // The opening's count includes its replay.
          if (ready && event === "notification" && !data.read_at)
            unread = Math.min(unread + 1, 1000);
          if (signal.aborted || (!ready && event !== "ready")) continue;
          this.#failures = 0;
          this.#report({ from, to, unread, frames, whole: !ready });
          [from, frames, ready] = [to, [], true];
        }
      }
    } catch {
      // A broken stream is reopened like one that ended.
    }
    if (!signal.aborted) this.#retry(retry, !ready);
  }

  /** @param {number} ms @param {boolean} failed */
  #retry(ms, failed) {
    this.#stream?.abort();
    const backoff = Math.min(2 ** this.#failures++, 30) * (500 + Math.random() * 500);
    this.#report({ wait: Math.max(ms, backoff), failed });
  }

  /** @param {Report} report */
  #report(report) {
    this.#tabs?.postMessage(report);
    this.#hear(report);
  }

  /** @param {Report} report */
  #hear(report) {
    const { from = 0, to, unread = 0, frames = [], whole, wait, failed } = report;
    const seen = this.#cursor;
    if (from > seen) return this.#ask(); // this report would leave a hole
    this.#last = report;
    this.#expect(wait ?? this.#options.heartbeat * 2000 + 3000);
    if (failed) this.status = "offline";
    if (to !== undefined) {
      this.#cursor = whole ? to : Math.max(to, seen);
      this.unread = unread;
      this.status = "live";
    }
    this.#emit("change");
    if (whole) this.#emit("stale");
    for (const frame of frames) {
      const { event, data } = parse(frame);
      this.#emit("frame", frame);
      // With its time, as a restored database issues ids again.
      const key = `${data.id} ${data.created_at}`;
      if (event === "notification" && data.id > seen && !this.#received.has(key)) {
        this.#received.add(key);
        this.#emit("received", data);
      }
      if (event === "silent-sync") this.#emit(data.type === "inbox" ? "stale" : "sync", data);
    }
  }

  /** @param {string} type @param {unknown} [detail] */
  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
    document.dispatchEvent(new CustomEvent(`notifications:${type}`, { detail }));
  }
}

/** @param {string} frame */
function parse(frame) {
  const fields = Object.fromEntries(frame.split("\n").map((line) => line.split(/: (.*)/)));
  return { ...fields, data: JSON.parse(fields.data ?? "{}") };
}
