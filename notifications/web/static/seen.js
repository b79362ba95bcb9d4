// Tells the server what a visible tab has shown, so that it is not pushed as well.

import { listenUntil } from "./dom.js";

/** @import { Connection } from "./connection.js" */

const GATHER_MS = 1000;

/** The id that is about to be reported. The page's tags share it. @type {Map<Connection, number>} */
const waiting = new Map();

/** @param {Connection} connection @param {string[]} types Those that are pushed. @param {AbortSignal} signal */
export function reportSeen(connection, types, signal) {
  const on = listenUntil(signal);

  function send() {
    const up_to = waiting.get(connection);
    waiting.delete(connection);
    if (up_to) connection.post("me/seen", { up_to }).catch(() => {}); // then it is pushed after all
  }

  on(connection, "received", ({ detail: item }) => {
    if (document.hidden || !types.includes(item.type)) return;
    if (!waiting.has(connection)) setTimeout(send, GATHER_MS);
    waiting.set(connection, item.id);
  });
  on(window, "pagehide", send);
}
