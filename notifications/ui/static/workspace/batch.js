// Asks one route about all of a page's tags together, so that twenty of them make one request.

import { PATIENCE_MS } from "../loader.js";

// As the server's limits are.
const MOST_VALUES = 50;
const MOST_CHARACTERS = 3000;

export class Batch {
  /** @type {Map<string, ((answer: any) => void)[]>} By the JSON of each value. */
  #waiting = new Map();
  #isRunning = false;
  #request;

  /**
   * @param {(list: string, signal: AbortSignal) => Promise<unknown[]>} request Takes the JSON of a
   *   list of values, and gives an answer for each.
   */
  constructor(request) {
    this.#request = request;
  }

  /**
   * The answer is from a request that begins after this call. It is undefined if that fails.
   * @param {unknown} value @returns {Promise<any>}
   */
  ask(value) {
    return new Promise((resolve) => {
      const json = JSON.stringify(value);
      this.#waiting.set(json, [...(this.#waiting.get(json) ?? []), resolve]);
      if (!this.#isRunning) this.#run();
    });
  }

  /** One request at a time, so that no answer is older than the one before it. */
  async #run() {
    this.#isRunning = true;
    await Promise.resolve(); // the other tags hear the same event
    while (this.#waiting.size) {
      const taken = this.#take();
      const list = `[${taken.map(([json]) => json)}]`;
      const answers = await this.#request(list, AbortSignal.timeout(PATIENCE_MS)).catch(() => []);
      taken.forEach(([, callers], index) => {
        for (const resolve of callers) resolve(answers[index]);
      });
    }
    this.#isRunning = false;
  }

  #take() {
    const taken = [];
    let room = MOST_CHARACTERS;
    for (const entry of this.#waiting) {
      room -= `${new URLSearchParams({ "": entry[0] })},`.length + 2;
      if (taken.length && (room < 0 || taken.length === MOST_VALUES)) break;
      taken.push(entry);
      this.#waiting.delete(entry[0]);
    }
    return taken;
  }
}
