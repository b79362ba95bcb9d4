// The watch button. A press shows at once, and is taken back if it can't be saved.

import { isUnanswered } from "../edits/doubt.js";
import { PATIENCE_MS } from "../loader.js";
import { create } from "../row/nodes.js";
import { part, writeLabels } from "../tag/dom.js";
import { SmallTag } from "../tag/small.js";
import { Batch } from "../workspace/batch.js";

/** @import { Connection } from "../connection.js" */
/** @import { Standing } from "../types.js" */

/** @type {Record<number, string>} */
const LABEL_BY_STATUS = { 400: "too_many", 404: "cannot_watch" };

/** @type {WeakMap<Connection, Batch>} */
const batches = new WeakMap();

export class WatchButton extends SmallTag {
  /** @type {Standing} As the server last gave it. */
  #saved = JSON.parse(this.element.dataset.state ?? "{}");
  /** @type {Partial<Standing>[]} What the presses that are being saved change, oldest first. */
  #unsaved = [];
  /** @type {{ label: string, change: Partial<Standing> } | undefined} */ #failure;
  #saving = Promise.resolve();
  #saves = 0;

  start() {
    writeLabels(this.root, this.labels);
    // The second half of a double click would undo the first.
    this.on(part(this.root, "watch"), "click", ({ detail }) => detail > 1 || this.#pressWatch());
    this.on(part(this.root, "mute"), "click", ({ detail }) => detail > 1 || this.#pressMute());
    this.on(this.connection, "stale", () => this.#load());
    if (this.connection.status === "live") this.#load(); // or else the stream's start will
  }

  draw() {
    const { watched, muted } = this.#shown;
    const isSignedOut = this.connection.status === "signed-out";
    for (const [name, isPressed] of Object.entries({ watch: watched && !muted, mute: muted })) {
      const button = part(this.root, name);
      button.ariaPressed = `${isPressed && !isSignedOut}`;
      button.part.toggle("pressed", isPressed && !isSignedOut);
      button.toggleAttribute("disabled", isSignedOut);
    }
    this.element.setAttribute("status", this.connection.status);
    this.#drawNote(isSignedOut ? "signed_out" : this.#failure?.label);
  }

  /** @returns {Standing} */
  get #shown() {
    return Object.assign({}, this.#saved, ...this.#unsaved);
  }

  /** @param {string | undefined} trouble The name of its label. */
  #drawNote(trouble) {
    const { watched, muted, inherited } = this.#shown;
    const above = trouble || watched || muted ? null : inherited;
    const label = trouble ?? (above && (above.muted ? "muted_above" : "watched_above"));
    const [before, after = ""] = (label ? this.labels[label] : "").split("{name}");
    const [note, name] = [part(this.root, "note"), create("bdi", "above")];
    name.textContent = above && (above.label || above.subject);
    note.part.toggle("failure", !!trouble);
    // Rewriting equal text would announce it again.
    if (note.textContent !== before + name.textContent + after) {
      note.replaceChildren(before, name, after);
    }
  }

  #pressWatch() {
    const { watched, muted } = this.#shown;
    if (watched && !muted) this.#save("me/unwatch", {}, { watched: false });
    else this.#save("me/watch", { unmute: true }, { watched: true, muted: false });
  }

  /** A mute leaves the watch as it is, so that taking it back returns to that. */
  #pressMute() {
    const { muted } = this.#shown;
    // The label names the mute if the user ever loses sight of its subject.
    const label = part(this.root, "choices").ariaLabel;
    this.#save(muted ? "me/unmute" : "me/mute", muted ? {} : { label }, { muted: !muted });
  }

  /** @param {string} route @param {object} more @param {Partial<Standing>} change */
  #save(route, more, change) {
    const send = async () => {
      try {
        const signal = AbortSignal.timeout(PATIENCE_MS);
        await this.connection.post(route, { subject: this.#saved.subject, ...more }, { signal });
        this.#saved = { ...this.#saved, ...change };
      } catch (error) {
        const status = /** @type {any} */ (error).cause?.status;
        const label = LABEL_BY_STATUS[status] ?? (isUnanswered(error) ? "no_answer" : "error");
        this.#failure = { label, change };
      }
      this.#saves++;
      this.#unsaved.shift();
      this.draw();
      this.#load(); // one that got no answer may have been saved all the same
    };
    // One after the other, or the server might swap them.
    this.#saving = this.#saving.then(send);
    this.#unsaved.push(change);
    this.#failure = undefined;
    this.draw();
  }

  async #load() {
    if (this.connection.status === "signed-out") return;
    const saves = this.#saves;
    const found = await batchOf(this.connection).ask(this.#saved.subject);
    if (!found || saves !== this.#saves || this.signal.aborted) return;
    this.#saved = found;
    const wanted = Object.entries(this.#failure?.change ?? {});
    if (wanted.every(([name, value]) => found[name] === value)) this.#failure = undefined;
    this.draw();
  }
}

/** @param {Connection} connection */
function batchOf(connection) {
  /** @param {string} subjects @param {AbortSignal} signal */
  const request = async (subjects, signal) =>
    (await connection.get("me/subjects", { subjects }, { signal })).subjects;
  const batch = batches.get(connection) ?? new Batch(request);
  batches.set(connection, batch);
  return batch;
}
