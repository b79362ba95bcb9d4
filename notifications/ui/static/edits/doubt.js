// A request that gets no answer may have been carried out all the same. So the server is asked.

import { PATIENCE_MS } from "../loader.js";

/** @import { Connection } from "../connection.js" */
/** @import { Item } from "../types.js" */

const CHECK_MS = 2000;

/** A gateway's error is no answer either. @param {any} error What a request was rejected with. */
export function isUnanswered(error) {
  return !(error.cause instanceof Response) || error.cause.status >= 502;
}

/** Wait for a check, but not for long. It goes on afterwards. @param {Promise<unknown>} check */
export function briefly(check) {
  return Promise.race([check, new Promise((resolve) => setTimeout(resolve, CHECK_MS))]);
}

/**
 * The newest item up to an id that a query matches: undefined if none does, null with no answer.
 * @param {Connection} connection @param {number} id @param {object} query
 * @returns {Promise<Item | undefined | null>}
 */
export async function newestUpTo(connection, id, query) {
  const options = { signal: AbortSignal.timeout(PATIENCE_MS) };
  const asking = connection.get("items", { ...query, before: id + 1, limit: 1 }, options);
  return connection.counted(asking).then(
    (page) => page.items[0],
    () => null,
  );
}
