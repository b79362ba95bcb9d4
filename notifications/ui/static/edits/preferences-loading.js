// Loads a user's preferences. There may be thousands of mutes, so only as many as are needed.

import { PATIENCE_MS } from "../loader.js";

/** @import { Connection } from "../connection.js" */
/** @import { Preferences } from "../types.js" */

const IDS_PER_REQUEST = 100;

/**
 * @param {Connection} connection
 * @param {number} count How many mutes to list, if there are as many.
 * @param {number[]} ids Items for which it has to be known whether they are muted.
 * @param {AbortSignal} cancelled
 * @returns {Promise<{ loaded: Preferences, covering: string[] }>} With the mutes over those items.
 */
export async function loadPreferences(connection, count, ids, cancelled) {
  /** @param {string} route @param {object} query */
  const get = (route, query) => {
    const signal = AbortSignal.any([cancelled, AbortSignal.timeout(PATIENCE_MS)]);
    return connection.get(route, query, { signal });
  };
  /** @type {Preferences} */
  const loaded = await get("me/preferences", {});
  while (loaded.next_before && loaded.muted.length < count) {
    const page = await get("me/mutes", { before: loaded.next_before });
    loaded.muted.push(...page.muted);
    loaded.next_before = page.next_before;
  }
  const covering = [];
  for (let start = 0; loaded.next_before && start < ids.length; start += IDS_PER_REQUEST) {
    const part = ids.slice(start, start + IDS_PER_REQUEST).join();
    covering.push(...(await get("me/mutes/covering", { ids: part })).subjects);
  }
  return { loaded, covering };
}
