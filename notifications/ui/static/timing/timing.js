// When mail may come: a channel's timing, the quiet hours and their zone, on the preferences page.
// A choice shows at once, and is taken back if it can't be saved.

import { isUnanswered } from "../edits/doubt.js";
import { PATIENCE_MS } from "../loader.js";
import { TimingForm } from "./form.js";

/** @import { Setup, TimingSettings } from "../types.js" */
/** @typedef {{ route: string, body: any, about: string }} Save */

export class Timing {
  /** @type {TimingSettings | undefined} As the server last gave them. */ #saved;
  /** @type {Map<string, Save>} The latest choice about each setting. */ #unsaved = new Map();
  /** @type {AbortController | undefined} */ #request;
  hasFailed = false;
  #isSending = false;
  #setup;
  #form;
  #onSaved;

  /** @param {Setup} setup @param {() => void} onSaved */
  constructor(setup, onSaved) {
    this.#setup = setup;
    this.#onSaved = onSaved;
    this.#form = new TimingForm(setup, (saves) => this.#choose(saves));
    this.element = this.#form.element;
    setup.connection.addEventListener("stale", () => this.load(), { signal: setup.signal });
    this.load();
  }

  draw() {
    if (!this.#saved) return this.#form.clear();
    const shown = structuredClone(this.#saved);
    for (const { body } of this.#unsaved.values()) apply(shown, body);
    this.#form.draw(shown, this.#unsaved.size > 0);
  }

  forget() {
    this.#request?.abort();
    this.#saved = undefined;
    this.#form.clear();
  }

  async load() {
    const { connection, redraw } = this.#setup;
    this.#request?.abort();
    const request = new AbortController();
    this.#request = request;
    const signal = AbortSignal.any([request.signal, AbortSignal.timeout(PATIENCE_MS)]);
    const found = await connection.get("me/timing", {}, { signal }).catch(() => undefined);
    if (request.signal.aborted || this.#setup.signal.aborted) return;
    this.#saved = found ?? this.#saved;
    this.hasFailed = !found;
    redraw();
  }

  /** @param {Save[]} saves */
  #choose(saves) {
    for (const save of saves) this.#unsaved.set(save.body.channel ?? "", save);
    this.#setup.redraw();
    if (!this.#isSending) this.#send();
  }

  /** One after the other, or the server might swap them. */
  async #send() {
    this.#isSending = true;
    while (this.#unsaved.size) {
      const [[key, save]] = this.#unsaved;
      await this.#post(save);
      if (this.#unsaved.get(key) === save) this.#unsaved.delete(key);
    }
    this.#isSending = false;
    this.#setup.redraw();
    this.load(); // for the time of the next mail
  }

  /** @param {Save} save */
  async #post(save) {
    const { connection } = this.#setup;
    try {
      await connection.post(save.route, save.body, { signal: AbortSignal.timeout(PATIENCE_MS) });
    } catch (error) {
      const label = isUnanswered(error) ? "no_answer" : "error";
      const detail = { about: save.about, label, retry: () => this.#choose([save]) };
      connection.dispatchEvent(new CustomEvent("failure", { detail }));
      return;
    }
    this.#request?.abort(); // which may have read the setting before
    if (this.#saved) apply(this.#saved, save.body);
    this.#onSaved();
  }
}

/** @param {TimingSettings} settings @param {any} body That of a request. */
function apply(settings, body) {
  const channel = settings.channels.find(({ name }) => name === body.channel);
  if (channel) Object.assign(channel, body);
  else settings.quiet_hours = body.start ? body : null;
}
