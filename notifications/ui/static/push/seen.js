// Tells the server what a visible tab has shown, so that it is not pushed as well.

import { listenUntil } from "../tag/dom.js";

/** @import { Connection } from "../connection.js" */
/** @import { Item } from "../types.js" */

const GATHER_MS = 1000;

/** The id that is about to be reported. The page's tags share it. @type {Map<Connection, number>} */
const waiting = new Map();

/**
 * @param {Connection} connection @param {string[]} types Those that are pushed.
 * @param {Item[]} shown What the tab has shown before this call. @param {AbortSignal} signal
 */
export function reportSeen(connection, types, shown, signal) {
  const on = listenUntil(signal);

  function send() {
    const up_to = waiting.get(connection);
    waiting.delete(connection);
    if (up_to) connection.post("me/seen", { up_to }).catch(() => {}); // then it is pushed after all
  }

  /** @param {Item} item */
  function note(item) {
    if (!types.includes(item.type)) return;
    if (!waiting.has(connection)) setTimeout(send, GATHER_MS);
    waiting.set(connection, item.id);
  }

  for (const item of shown) note(item);
  on(connection, "received", ({ detail }) => document.hidden || note(detail));
  on(window, "pagehide", send);
}
