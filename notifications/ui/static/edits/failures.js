// Chooses the one place on a page that tells of what has failed: the one that the user will see.

import { wording } from "../row/item.js";

/** @import { Failure, FailureReport, Labels } from "../types.js" */

/** An open panel comes first. A page's own line is last, as it would lie under any toasts. */
const PLACES = ["panel", "toasts", "page"];

/** @typedef {{ place: string, isAvailable: () => boolean }} Speaker */

export class Failures {
  /** @type {Speaker[]} */ #speakers = [];
  #list;
  #onChange;

  /** @param {() => Failure[]} list @param {() => void} onChange */
  constructor(list, onChange) {
    this.#list = list;
    this.#onChange = onChange;
  }

  /**
   * Returns a function that gives what this speaker has to tell now, if anything.
   * @param {Speaker} speaker @param {Labels} labels @param {AbortSignal} signal
   * @returns {() => FailureReport | undefined}
   */
  addSpeaker(speaker, labels, signal) {
    this.#speakers.push(speaker);
    this.#speakers.sort((a, b) => PLACES.indexOf(a.place) - PLACES.indexOf(b.place));
    signal.addEventListener("abort", () => {
      this.#speakers = this.#speakers.filter((each) => each !== speaker);
      this.chooseAgain();
    });
    this.chooseAgain();
    return () => {
      const failures = this.#list();
      const isChosen = failures.length && this.#speakers.find((s) => s.isAvailable()) === speaker;
      return isChosen ? report(failures, labels) : undefined;
    };
  }

  /** A speaker has come or gone. */
  chooseAgain() {
    if (this.#list().length) queueMicrotask(this.#onChange);
  }
}

/** @param {Failure[]} failures @param {Labels} labels @returns {FailureReport} */
function report(failures, labels) {
  const reasons = new Set(failures.map(({ message, label }) => message || labels[label]));
  const names = failures.map(({ about = labels.mark_all_read }) =>
    typeof about === "string" ? about : wording(about, labels).title,
  );
  return {
    reason: [...reasons].join(" "),
    about: [...new Set(names)].join("\n"),
    canRetry: failures.some((failure) => failure.retry),
  };
}
