// The user's switches and mutes: as the server last gave them, and as the user has since set them.
// A choice shows at once, and is taken back if it can't be saved.

import { PATIENCE_MS } from "../loader.js";
import { briefly, isUnanswered } from "./doubt.js";
import { loadPreferences } from "./preferences-loading.js";

/** @import { Connection } from "../connection.js" */
/** @import { Failure, Item, ItemView, Mute, Preferences } from "../types.js" */

const UNDO_MS = 6000;
const MANY_MUTES = 200;
/** @type {Preferences} */
const NONE = { types: [], channels: [], muted: [] };

/**
 * @typedef {object} Choice
 * @property {boolean} value
 * @property {string} route
 * @property {object} body
 * @property {string} about Its name, for a failure.
 * @property {boolean} [hasFailed]
 * @property {boolean} [isInDoubt] It got no answer, so it may have been saved.
 */

/** @param {string | null} type Null is the channel's main switch. @param {string} channel */
const switchKey = (type, channel) => JSON.stringify([type, channel]);
/** @param {string} subject */
const muteKey = (subject) => JSON.stringify(subject);

/** Fires `change`, and before it `saved` when the server has confirmed a choice. */
export class Choices extends EventTarget {
  /** @type {"loading" | "ready" | "error"} */ state = "loading";
  /** The server's last answer. For positions ask `isOn` and `isMuted`, which are newer. */
  loaded = NONE;
  /** @type {Map<string, boolean>} */ #saved = new Map();
  /** @type {Map<string, Choice>} */ #unsaved = new Map();
  /** @type {Set<string>} */ #sending = new Set();
  /** @type {Map<number, number>} The items whose rows offer Undo, and their timers. */
  #justMuted = new Map();
  /** @type {AbortController | undefined} */ #request;
  /** @type {Map<string, number>} The subjects that rows have shown, each with an item's id. */
  #subjects = new Map();
  /** @type {Set<string>} Those of them that the last answer covers, if it lacks some mutes. */
  #answered = new Set();
  #mutesWanted = 0;
  #isStale = true;
  #isResting = false;
  #connection;

  /** @param {Connection} connection */
  constructor(connection) {
    super();
    this.#connection = connection;
    connection.addEventListener("stale", () => {
      this.invalidate();
      if (this.failures.length) this.refresh();
    });
    connection.addEventListener("change", () => {
      if (connection.status !== "signed-out") return;
      this.#clear();
      this.#changed();
    });
    addEventListener("pagehide", () => {
      for (const [key, { hasFailed }] of this.#unsaved) if (!hasFailed) this.#send(key);
      this.#clear();
    });
  }

  /** @returns {Failure[]} */
  get failures() {
    const failed = [...this.#unsaved].filter(([, choice]) => choice.hasFailed);
    return failed.map(([key, choice]) => ({
      about: choice.about,
      label: choice.isInDoubt ? "no_answer" : "error",
      retry: () => this.#choose(key, { ...choice, hasFailed: false, isInDoubt: false }),
    }));
  }

  /** @param {string | null} type @param {string} channel */
  isOn(type, channel) {
    return this.#value(switchKey(type, channel));
  }

  /** @param {string} subject */
  isMuted(subject) {
    return this.#value(muteKey(subject));
  }

  /** @param {string | null} type @param {string} channel @param {boolean} enabled */
  turn(type, channel, enabled) {
    const body = { type, channel, enabled };
    const { types, channels } = this.loaded;
    const named = [types.find((t) => t.name === type), channels.find((c) => c.name === channel)];
    const about = named.flatMap((each) => each?.label ?? []).join(" · ");
    this.#choose(switchKey(type, channel), {
      value: enabled,
      route: "me/preferences",
      body,
      about,
    });
  }

  /** @param {Mute} mute @param {boolean} value */
  setMuted({ subject, label }, value) {
    const [route, body] = value ? ["me/mute", { subject, label }] : ["me/unmute", { subject }];
    this.#choose(muteKey(subject), { value, route, body, about: label ?? subject });
  }

  /** @param {Item} item */
  toggleMute(item) {
    const muted = this.#mutesOver(item);
    clearTimeout(this.#justMuted.get(item.id));
    this.#justMuted.delete(item.id);
    for (const subject of muted) this.setMuted({ subject, label: item.title }, false);
    if (muted.length || !item.subject) return;
    const timer = setTimeout(() => this.#justMuted.delete(item.id) && this.#changed(), UNDO_MS);
    this.#justMuted.set(item.id, timer);
    this.setMuted({ subject: item.subject, label: item.title }, true);
  }

  /** @param {ItemView} item @returns {ItemView} */
  view(item) {
    const isRequired = this.loaded.types.some((type) => type.name === item.type && type.required);
    if (!item.subject || !this.#knows(item.subject) || isRequired) {
      return { ...item, mute: undefined };
    }
    const isMuted = this.#mutesOver(item).length > 0;
    let { note } = item;
    if (isMuted && this.#justMuted.has(item.id)) note ??= "muted";
    const choice = this.#unsaved.get(muteKey(item.subject));
    if (choice?.hasFailed) note ??= choice.isInDoubt ? "unconfirmed" : "unsaved";
    return { ...item, note, canUndo: note === "muted", mute: isMuted ? "unmute" : "mute" };
  }

  /** Have `loaded` list this many mutes, if there are as many. @param {number} count */
  wantMutes(count) {
    this.#mutesWanted = count;
    this.refresh();
  }

  /**
   * Whoever shows a choice calls this at each drawing, so nothing is loaded for nobody.
   * @param {Item[]} items Those that are drawn.
   */
  refresh(items = []) {
    for (const { subject, id } of items) if (subject) this.#subjects.set(subject, id);
    const isBusy = this.#request || this.#connection.status === "signed-out";
    if (((this.#isStale && !this.#isResting) || this.#lacksMutes) && !isBusy) this.#load();
  }

  get #lacksMutes() {
    if (!this.loaded.next_before || this.state !== "ready") return false;
    return (
      this.loaded.muted.length < this.#mutesWanted || this.#answered.size < this.#subjects.size
    );
  }

  /** Whether it is known if this subject is muted. @param {string} subject */
  #knows(subject) {
    return this.loaded !== NONE && (!this.loaded.next_before || this.#answered.has(subject));
  }

  invalidate() {
    this.#isStale = true;
    this.#changed();
  }

  giveUp() {
    for (const [key, { hasFailed }] of this.#unsaved) if (hasFailed) this.#unsaved.delete(key);
  }

  #clear() {
    this.#cancelLoad();
    this.state = "loading";
    this.loaded = NONE;
    this.#subjects.clear();
    this.#answered.clear();
    this.#saved.clear();
    this.#unsaved.clear();
  }

  /** @param {string} key */
  #value(key) {
    const choice = this.#unsaved.get(key);
    return choice && !choice.hasFailed ? choice.value : !!this.#saved.get(key);
  }

  /** A mute of `topic:7` also covers `topic:7/post:12`. @param {Item} item */
  #mutesOver({ subject }) {
    const parts = subject?.split("/") ?? [];
    const paths = parts.map((_, index) => parts.slice(0, index + 1).join("/"));
    return paths.filter((path) => this.isMuted(path));
  }

  /** @param {string} key @param {Choice} choice */
  #choose(key, choice) {
    this.#unsaved.set(key, choice);
    // Two that are about one thing go one after the other, or the server might swap them.
    if (!this.#sending.has(key)) this.#send(key);
    this.#changed();
  }

  /** @param {string} key */
  async #send(key) {
    const choice = /** @type {Choice} */ (this.#unsaved.get(key));
    this.#sending.add(key);
    try {
      const signal = AbortSignal.timeout(PATIENCE_MS);
      await this.#connection.post(choice.route, choice.body, { signal });
      this.#saved.set(key, choice.value);
      this.#cancelLoad(); // which may have read the position before
      this.dispatchEvent(new Event("saved"));
    } catch (error) {
      choice.isInDoubt = isUnanswered(error);
      if (choice.isInDoubt) {
        this.#cancelLoad();
        await briefly(this.#load());
      }
      choice.hasFailed = true;
    }
    this.#sending.delete(key);
    const latest = this.#unsaved.get(key);
    if (latest && latest !== choice) this.#send(key);
    else if (!choice.hasFailed) this.#unsaved.delete(key);
    this.#changed();
  }

  #cancelLoad() {
    this.#request?.abort();
    this.#request = undefined;
    this.#isStale = true;
  }

  async #load() {
    const request = new AbortController();
    this.#request = request;
    this.#isStale = false;
    const [subjects, ids] = [new Set(this.#subjects.keys()), [...this.#subjects.values()]];
    const loading = loadPreferences(this.#connection, this.#mutesWanted, ids, request.signal);
    const answer = await loading.catch(() => null);
    if (request.signal.aborted) return;
    this.#request = undefined;
    this.state = answer ? "ready" : "error";
    if (answer) {
      this.#answered = subjects;
      this.#take(answer.loaded, answer.covering);
    }
    this.#changed();
  }

  /** @param {Preferences} loaded @param {string[]} covering */
  #take(loaded, covering) {
    this.loaded = loaded;
    const muted = [...loaded.muted.map(({ subject }) => subject), ...covering];
    this.#saved = new Map(muted.map((subject) => [muteKey(subject), true]));
    for (const { name, enabled } of loaded.channels)
      this.#saved.set(switchKey(null, name), enabled);
    for (const { name, channels } of loaded.types) {
      for (const channel in channels) this.#saved.set(switchKey(name, channel), channels[channel]);
    }
    // A choice whose answer was lost may have been saved all the same.
    for (const [key, { hasFailed, isInDoubt, value }] of this.#unsaved) {
      if ((hasFailed || isInDoubt) && value === !!this.#saved.get(key)) this.#unsaved.delete(key);
    }
    if (loaded.muted.length > MANY_MUTES) this.#rest(loaded.muted.length);
  }

  /** Every mark makes the answer stale, so a long one waits a millisecond for each mute. @param {number} ms */
  #rest(ms) {
    this.#isResting = true;
    setTimeout(() => {
      this.#isResting = false;
      this.#changed();
    }, ms);
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
