// Loads a user's preferences. There may be thousands of rules, so only as many as are needed.

import { PATIENCE_MS } from "../loader.js";
import { covering } from "../row/subjects.js";

/** @import { Connection } from "../connection.js" */
/** @import { Preferences, RuleKind, Rules } from "../types.js" */

const IDS_PER_REQUEST = 100;

/**
 * @param {Connection} connection
 * @param {Record<RuleKind, number>} wanted How many to list by name, if there are as many.
 * @param {Map<string, number>} shown Subjects that may be muted, each with the id of an item.
 * @param {AbortSignal} cancelled
 * @returns {Promise<{ loaded: Preferences, over: Record<RuleKind, string[]> }>} With the rules
 *   over those subjects.
 */
export async function loadPreferences(connection, wanted, shown, cancelled) {
  /** @param {string} route @param {object} query */
  const get = (route, query) => {
    const signal = AbortSignal.any([cancelled, AbortSignal.timeout(PATIENCE_MS)]);
    return connection.get(route, query, { signal });
  };
  const named = wanted.muted > 0;

  /** @param {RuleKind} kind @param {string} route @param {any} first @returns {Promise<Rules>} */
  async function pages(kind, route, first) {
    let [page, listed] = [first, first[kind]];
    while (page.next_before && listed.length < wanted[kind]) {
      page = await get(route, { before: page.next_before, named });
      listed = [...listed, ...page[kind]];
    }
    return { listed, nextBefore: page.next_before };
  }

  const [first, firstWatches] = await Promise.all([
    get("me/preferences", { named }),
    wanted.watched ? get("me/watches", {}) : { watched: [] },
  ]);
  const muted = await pages("muted", "me/mutes", first);
  const watched = await pages("watched", "me/watches", firstWatches);

  const ids = [...shown].filter(([subject]) => !isPlain(muted, subject)).map(([, id]) => id);
  /** @type {Record<RuleKind, string[]>} */ const over = { muted: [], watched: [] };
  for (let start = 0; start < ids.length; start += IDS_PER_REQUEST) {
    const part = ids.slice(start, start + IDS_PER_REQUEST).join();
    const found = await get("me/mutes/covering", { ids: part });
    over.muted.push(...found.subjects);
    over.watched.push(...found.watched);
  }
  return { loaded: { types: first.types, channels: first.channels, muted, watched }, over };
}

/**
 * Whether these mutes are enough to tell if a subject is muted. One that is above it is not, as a
 * watch may be nearer.
 * @param {Rules} muted @param {string} subject
 */
export function isPlain({ listed, nextBefore }, subject) {
  const above = covering(subject).slice(1);
  return !nextBefore && !listed.some((mute) => above.includes(mute.subject));
}
