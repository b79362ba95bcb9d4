// One stream for all tabs. The tab with the lock leads: it reads the stream, and reports to every
// tab, itself included. `Report` in types.d.ts describes what they say to each other.

import { parseFrame, readFrames } from "./frames.js";
import { claimLock } from "./lock.js";

/** @import { Report } from "../types.js" */

const MAX_UNREAD = 1000;
const MAX_BACKOFF_SECONDS = 30;
const ANSWER_MS = 2000;

/**
 * @typedef {object} Setup
 * @property {() => string} name The same in all tabs that can share a stream.
 * @property {number} cursor
 * @property {number} heartbeat In seconds.
 * @property {(cursor: number, signal: AbortSignal) => Promise<Response>} subscribe
 * @property {(report: Report) => void} onReport
 */

export class SharedStream {
  /** @type {Report} */ lastReport = {};
  /** @type {AbortController | undefined} */ #membership;
  /** @type {AbortController | undefined} Only the leader has one. */ #stream;
  /** @type {BroadcastChannel | undefined} */ #tabs;
  #setup;
  #cursor;
  #timer = 0;
  #failures = 0;

  /** @param {Setup} setup */
  constructor(setup) {
    this.#setup = setup;
    this.#cursor = setup.cursor;
  }

  get joined() {
    return !!this.#membership;
  }

  join(steal = false) {
    this.leave();
    const name = this.#setup.name();
    this.#membership = new AbortController();
    this.#tabs = new BroadcastChannel(name);
    this.#tabs.onmessage = ({ data }) => {
      if (typeof data === "number") this.#answer(data);
      else if (!this.#stream) this.#hear(data); // a replaced leader may wake and report old news
    };
    this.catchUp();
    const { signal } = this.#membership;
    claimLock({ name, steal, signal, granted: () => this.#open(), stolen: () => this.join() });
  }

  leave() {
    clearTimeout(this.#timer);
    this.#membership?.abort();
    this.#stream?.abort();
    this.#tabs?.close();
    this.#membership = this.#stream = this.#tabs = undefined;
    this.lastReport = {};
  }

  /** Tell the leader this tab's cursor. Its answer is a report. */
  catchUp() {
    if (this.#stream) {
      this.#answer(this.#cursor);
    } else if (this.#tabs) {
      this.#tabs.postMessage(this.#cursor);
      this.#expectReport(ANSWER_MS);
    }
  }

  /** The network has changed, so don't sit out a backoff. */
  reopen() {
    this.#failures = 0;
    if (this.#stream) this.#open();
  }

  /** A tab that is behind gets the server's replay. @param {number} cursor */
  #answer(cursor) {
    if (!this.#stream) return;
    const { wait, to, unread, live } = this.lastReport;
    if (cursor === to) this.#tabs?.postMessage({ from: to, to, unread, live, whole: true });
    else if (wait || to !== undefined) this.#open(Math.min(cursor, this.#cursor));
    else this.#tabs?.postMessage({}); // still connecting
  }

  /** Silence means a stalled stream, or a frozen leader. @param {number} ms */
  #expectReport(ms) {
    clearTimeout(this.#timer);
    if (this.#stream) {
      const act = () => (this.lastReport.wait ? this.#open() : this.#openLater(0, true));
      this.#timer = setTimeout(act, ms);
    } else {
      // Followers wait longer, so that a leader that is awake acts first.
      const grace = 1000 + Math.random() * 1000;
      this.#timer = setTimeout(() => this.join(true), ms + grace);
    }
  }

  async #open(from = this.#cursor) {
    this.#stream?.abort();
    this.#stream = new AbortController();
    const { signal } = this.#stream;
    /** @type {string[]} */ let frames = [];
    let to = from;
    let unread = 0;
    let live = true;
    let retry = 0;
    let ready = false;
    this.#report({});
    try {
      for await (const frame of readFrames(await this.#setup.subscribe(from, signal))) {
        if (signal.aborted) return;
        const { id, event, data, retry: ms } = parseFrame(frame);
        frames.push(frame);
        retry = Number(ms ?? retry);
        if (id) to = Number(id) || 0;
        if (event === "connect") live = data.live !== false;
        unread = data.unread ?? unread;
        // The count in `connect` includes the replay, which ends at `ready`. A merge sends its own.
        if (ready && event === "notification" && !data.read_at && !(data.count > 1)) {
          unread = Math.min(unread + 1, MAX_UNREAD);
        }
        if (!ready && event !== "ready") continue;
        this.#failures = 0;
        this.#report({ from, to, unread, live, frames, whole: !ready });
        from = to;
        frames = [];
        ready = true;
      }
    } catch {
      // A broken stream is reopened like one that ended.
    }
    if (!signal.aborted) this.#openLater(retry, !ready);
  }

  /** @param {number} retry The server's delay, in milliseconds. @param {boolean} failed */
  #openLater(retry, failed) {
    this.#stream?.abort();
    const seconds = Math.min(2 ** this.#failures++, MAX_BACKOFF_SECONDS);
    const backoff = seconds * (500 + Math.random() * 500);
    this.#report({ wait: Math.max(retry, backoff), failed });
  }

  /** @param {Report} report */
  #report(report) {
    this.#tabs?.postMessage(report);
    this.#hear(report);
  }

  /** @param {Report} report */
  #hear(report) {
    const { from = 0, to, whole, wait } = report;
    if (from > this.#cursor) return this.catchUp(); // this report would leave a hole
    this.lastReport = report;
    if (to !== undefined) this.#cursor = whole ? to : Math.max(to, this.#cursor);
    const twoHeartbeats = this.#setup.heartbeat * 2000;
    this.#expectReport(wait ?? twoHeartbeats + 3000);
    this.#setup.onReport(report);
  }
}
