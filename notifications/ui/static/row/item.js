// What an item is known by: to the code, and to its reader.

/** @import { Item, Labels } from "../types.js" */

/**
 * What to show as an item's title and body. The body stands in for a title with nothing to see.
 * @param {Item} item @param {Labels} labels
 */
export function wording(item, labels) {
  const [title = labels.untitled, body = ""] = [item.title, item.body ?? ""].filter((text) =>
    /[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]/u.test(text),
  );
  return { title, body };
}

/** What stays the same when a group grows, which its id doesn't. @param {Item} item */
export function keyOf(item) {
  return item.group_id ? `group ${item.group_id}` : item.id;
}
