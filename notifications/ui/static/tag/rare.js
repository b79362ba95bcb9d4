// Starts the tags that most sites don't have: a badge, a watch button, or any tag of a workspace.

import { WatchButton } from "../watch/watch.js";
import { Badge } from "../workspace/badge.js";
import { scopeOf } from "../workspace/scope.js";

/** @import { Connection } from "../connection.js" */
/** @import { Item } from "../types.js" */

/** @type {Record<string, unknown>} */
const KINDS = { badge: Badge, watch: WatchButton };

/**
 * The stand-in calls it again at each `stale`, in case this file had failed to load.
 * @param {{ tag?: any, connection: Connection, life: AbortController, missed: Item[] }} standIn
 * @param {HTMLElement} element @param {string} bundle @param {any} Kind
 */
export function startTag(standIn, element, bundle, Kind = KINDS[bundle]) {
  const { tag, connection, life, missed } = standIn;
  if (tag || life.signal.aborted) return;
  const scope = element.dataset.subjects && scopeOf(connection, element, life.signal, missed);
  standIn.tag = new Kind(element, scope || connection, bundle);
  standIn.tag.start();
  standIn.tag.draw();
}
