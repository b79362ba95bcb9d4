// Small helpers for the elements.

let lastPointer = "mouse";
addEventListener("pointerdown", (event) => (lastPointer = event.pointerType), true);
addEventListener("pointermove", (event) => (lastPointer = event.pointerType), true);

/** Whether the user is working with a finger or a pen, whose place is unknown until it lands. */
export function usesTouch() {
  return lastPointer !== "mouse";
}

/** @param {ParentNode} parent @param {string} name */
export function part(parent, name) {
  return /** @type {HTMLElement} */ (parent.querySelector(`[part~=${name}]`));
}

/** Rewriting equal text would announce it again. @param {Node} node @param {string} text */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {ParentNode} parent @param {Record<string, string>} labels */
export function writeLabels(parent, labels) {
  for (const node of parent.querySelectorAll("[data-label]")) {
    write(node, labels[node.getAttribute("data-label") ?? ""]);
  }
}

/** @param {Record<string, string>} labels @param {number} count */
export function shortCount(labels, count) {
  return count > 99 ? labels.overflow : `${count}`;
}

/**
 * A label has a form such as `burst:2` for each plural of its language, named by a number that takes it.
 * @param {Record<string, string>} labels @param {string} name @param {number} count
 */
export function withCount(labels, name, count) {
  const plurals = new Intl.PluralRules(labels.language);
  const alike = [1, 2, 3, 11].find((sample) => plurals.select(sample) === plurals.select(count));
  return (labels[`${name}:${alike}`] ?? labels[name]).replace("{count}", `${count}`);
}

/**
 * Returns a function that adds listeners, all of which go when the signal aborts.
 * @param {AbortSignal} signal
 * @returns {(target: EventTarget, type: string, listener: (event: any) => void) => void}
 */
export function listenUntil(signal) {
  return (target, type, listener) => target.addEventListener(type, listener, { signal });
}

/** Whether an element can be seen and reached. @param {Element} element */
export function isReachable(element) {
  const isShown = element.checkVisibility({ visibilityProperty: true });
  return isShown && !element.closest("[inert], [aria-hidden=true]");
}

/** The page's bells, without the stand-in that may hold the toasts. */
export function allBells() {
  return [...document.querySelectorAll("notification-bell[data-options]")];
}

/** Of a workspace's bells, the first that can be seen does. @param {Element} bell */
export function showsToasts(bell) {
  const scope = (/** @type {Element} */ each) => each.getAttribute("data-subjects");
  const bells = allBells().filter((each) => scope(each) === scope(bell));
  return (bells.find(isReachable) ?? bells[0]) === bell;
}
