// Whether the user can see an element just now.

/**
 * It is not, if its top or its bottom is off the screen, scrolled out of its box, or covered.
 * @param {Element} element
 */
export function isInSight(element) {
  if (document.hidden || !element.checkVisibility()) return false;
  const root = /** @type {ShadowRoot} */ (element.getRootNode());
  const { x, width, top, bottom } = element.getBoundingClientRect();
  const row = element.closest("li") ?? element;
  return [top + 1, bottom - 1].every((y) => row.contains(root.elementFromPoint(x + width / 2, y)));
}

/** Scroll no more than it takes. @param {Element} element */
export function bringIntoSight(element) {
  if (!isInSight(element)) element.scrollIntoView({ block: "nearest", behavior: "instant" });
}
