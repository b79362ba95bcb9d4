// The headings that part a list by the days of the reader's calendar.

import { create } from "../row/nodes.js";
import { dayName } from "../row/time.js";
import { write } from "../tag/dom.js";

/** @import { Row } from "../row/row.js" */

/** @param {HTMLElement} list @param {Row[]} rows @param {string | undefined} locale */
export function drawDays(list, rows, locale) {
  const unused = new Set(list.querySelectorAll("[part=day]"));
  let dayBefore = "";
  for (const { element, placed } of rows) {
    const day = dayName(new Date(placed.created_at), locale);
    if (day === dayBefore) continue;
    dayBefore = day;
    const above = element.previousElementSibling;
    const heading = above && unused.delete(above) ? above : list.insertBefore(newDay(), element);
    write(heading.children[0], day);
    heading.setAttribute("lang", locale ?? "");
  }
  for (const heading of unused) heading.remove();
}

function newDay() {
  const day = create("li", "day");
  day.append(create("h2", "heading"));
  return day;
}
