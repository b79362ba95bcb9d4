// The tag that is a live count alone.

import { part, shortCount, withCount, write } from "../tag/dom.js";
import { SmallTag } from "../tag/small.js";

export class Badge extends SmallTag {
  draw() {
    const { connection, element, labels } = this;
    const [badge, count] = [part(this.root, "badge"), connection.unread];
    write(badge, shortCount(labels, count));
    badge.ariaLabel = withCount(labels, "count_unread", count);
    badge.hidden = !count;
    element.setAttribute("unread", `${count}`);
    element.setAttribute("status", connection.status);
  }
}
