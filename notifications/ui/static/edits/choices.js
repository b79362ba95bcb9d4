// The user's switches, mutes and watches: as the server last gave them, and as the user has since set them.
// A choice shows at once, and is taken back if it can't be saved.

import { PATIENCE_MS } from "../loader.js";
import { covering } from "../row/subjects.js";
import { briefly, isUnanswered } from "./doubt.js";
import { isPlain, loadPreferences } from "./preferences-loading.js";

/** @import { Connection } from "../connection.js" */
/** @import { Failure, Item, ItemView, Preferences, Rule, RuleKind } from "../types.js" */

const UNDO_MS = 6000;
const MANY_RULES = 200;
/** @type {RuleKind[]} */
const KINDS = ["muted", "watched"];
const ROUTES = { muted: ["me/unmute", "me/mute"], watched: ["me/unwatch", "me/watch"] };
/** @type {Preferences} */
const NONE = { types: [], channels: [], muted: { listed: [] }, watched: { listed: [] } };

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
/** @param {RuleKind} kind @param {string} subject */
const ruleKey = (kind, subject) => `${kind} ${subject}`;

/** Fires `change`, and before it `saved` when the server has confirmed a choice. */
export class Choices extends EventTarget {
  /** @type {"loading" | "ready" | "error"} */ state = "loading";
  /** The server's last answer. For positions ask `isOn` and `has`, which are newer. */
  loaded = NONE;
  /** @type {Map<string, boolean>} */ #saved = new Map();
  /** @type {Map<string, Choice>} */ #unsaved = new Map();
  /** @type {Set<string>} */ #sending = new Set();
  /** @type {Map<number, number>} The items whose rows offer Undo, and their timers. */
  #justMuted = new Map();
  /** @type {AbortController | undefined} */ #request;
  /** @type {Map<string, number>} The subjects that rows have shown, each with an item's id. */
  #subjects = new Map();
  /** @type {Set<string>} Those of them that the last answer covers. */
  #answered = new Set();
  #wanted = { muted: 0, watched: 0 };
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

  /** Whether the user has this rule about exactly this subject. @param {RuleKind} kind @param {string} subject */
  has(kind, subject) {
    return this.#value(ruleKey(kind, subject));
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

  /** @param {RuleKind} kind @param {Rule} rule @param {boolean} value */
  setRule(kind, { subject, label }, value) {
    const [route, body] = [ROUTES[kind][+value], value ? { subject, label } : { subject }];
    this.#choose(ruleKey(kind, subject), { value, route, body, about: label ?? subject });
  }

  /** @param {Item} item */
  toggleMute(item) {
    const muted = this.#mutesOver(item);
    clearTimeout(this.#justMuted.get(item.id));
    this.#justMuted.delete(item.id);
    for (const subject of muted) this.setRule("muted", { subject, label: item.title }, false);
    if (muted.length || !item.subject) return;
    const timer = setTimeout(() => this.#justMuted.delete(item.id) && this.#changed(), UNDO_MS);
    this.#justMuted.set(item.id, timer);
    this.setRule("muted", { subject: item.subject, label: item.title }, true);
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
    const choice = this.#unsaved.get(ruleKey("muted", item.subject));
    if (choice?.hasFailed) note ??= choice.isInDoubt ? "unconfirmed" : "unsaved";
    return { ...item, note, canUndo: note === "muted", mute: isMuted ? "unmute" : "mute" };
  }

  /** Have `loaded` list this many, by their names. @param {RuleKind} kind @param {number} count */
  want(kind, count) {
    if (!this.#wanted[kind]) this.#cancelLoad(); // which has no names
    this.#wanted[kind] = count;
  }

  /**
   * Whoever shows a choice calls this at each drawing, so nothing is loaded for nobody.
   * @param {Item[]} items Those that are drawn.
   */
  refresh(items = []) {
    for (const { subject, id } of items) if (subject) this.#subjects.set(subject, id);
    const isBusy = this.#request || this.#connection.status === "signed-out";
    if (((this.#isStale && !this.#isResting) || this.#lacksRules) && !isBusy) this.#load();
  }

  get #lacksRules() {
    if (this.state !== "ready") return false;
    const isShort = KINDS.some((kind) => {
      const { listed, nextBefore } = this.loaded[kind];
      return nextBefore && listed.length < this.#wanted[kind];
    });
    return isShort || ![...this.#subjects.keys()].every((subject) => this.#knows(subject));
  }

  /** Whether it is known if this subject is muted. @param {string} subject */
  #knows(subject) {
    if (this.loaded === NONE) return false;
    return this.#answered.has(subject) || isPlain(this.loaded.muted, subject);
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

  /** The mutes that cover an item, as far up as its nearest watch. @param {Item} item */
  #mutesOver({ subject }) {
    const above = covering(subject);
    const watch = above.findIndex((each) => this.has("watched", each));
    return above.slice(0, watch + 1 || undefined).filter((each) => this.has("muted", each));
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
    const shown = new Map(this.#subjects);
    const loading = loadPreferences(this.#connection, this.#wanted, shown, request.signal);
    const answer = await loading.catch(() => null);
    if (request.signal.aborted) return;
    this.#request = undefined;
    this.state = answer ? "ready" : "error";
    if (answer) {
      this.#answered = new Set(shown.keys());
      this.#take(answer.loaded, answer.over);
    }
    this.#changed();
  }

  /** @param {Preferences} loaded @param {Record<RuleKind, string[]>} over */
  #take(loaded, over) {
    this.loaded = loaded;
    this.#saved.clear();
    for (const kind of KINDS) {
      const subjects = [...loaded[kind].listed.map(({ subject }) => subject), ...over[kind]];
      for (const subject of subjects) this.#saved.set(ruleKey(kind, subject), true);
    }
    for (const { name, enabled } of loaded.channels)
      this.#saved.set(switchKey(null, name), enabled);
    for (const { name, channels } of loaded.types) {
      for (const channel in channels) this.#saved.set(switchKey(name, channel), channels[channel]);
    }
    // A choice whose answer was lost may have been saved all the same.
    for (const [key, { hasFailed, isInDoubt, value }] of this.#unsaved) {
      if ((hasFailed || isInDoubt) && value === !!this.#saved.get(key)) this.#unsaved.delete(key);
    }
    const rules = loaded.muted.listed.length + loaded.watched.listed.length;
    if (rules > MANY_RULES) this.#rest(rules);
  }

  /** Every mark makes the answer stale, so a long one waits a millisecond for each rule. @param {number} ms */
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
