// Where the mouse is, and which clicks the user meant.

import { listenUntil, usesTouch } from "../tag/dom.js";

const DRAG_PIXELS = 4;

/**
 * Returns a function that tells whether the mouse is over `box`.
 * @param {HTMLElement} box @param {() => void} onLeave @param {AbortSignal} signal
 */
export function watchMouse(box, onLeave, signal) {
  const on = listenUntil(signal);
  let hasLeft = false; // during pointerleave, Firefox still matches :hover
  on(box, "pointerover", () => (hasLeft = false));
  on(box, "pointerleave", () => {
    hasLeft = true;
    onLeave();
  });
  return () => !hasLeft && !usesTouch() && box.matches(":hover");
}

/**
 * Call `handle` with the part name of each link or button in `box` that is pressed.
 * @param {HTMLElement} box
 * @param {(action: string, control: HTMLElement, event: MouseEvent) => void} handle
 * @param {AbortSignal} signal
 */
export function onPress(box, handle, signal) {
  const on = listenUntil(signal);
  /** @type {MouseEvent | undefined} */ let down;

  /** A drag over an item's text selects it. @param {MouseEvent} up */
  function wasDragged(up) {
    if (!down || !up.detail) return false;
    return Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) > DRAG_PIXELS;
  }

  on(box, "mousedown", (event) => (down = event));
  on(box, "click", (event) => {
    const control = event.target.closest("a, button");
    if (!control) return;
    const action = control.part[0];
    const selects = action === "link" && wasDragged(event) && `${getSelection()}`;
    if (selects || event.detail > 1) {
      event.preventDefault();
      return;
    }
    if (event.detail) ignoreRepeats();
    handle(action, control, event);
  });
  on(box, "auxclick", (event) => {
    const anchor = event.target.closest("a");
    if (anchor && event.button === 1) handle("link", anchor, event);
  });
}

/** Whether a click on a link asks for another tab or window. @param {MouseEvent} event */
export function opensElsewhere(event) {
  return !!event.button || event.ctrlKey || event.metaKey || event.shiftKey;
}

/** The second half of a double click would land on whatever the first half has put there. */
function ignoreRepeats() {
  addEventListener("mousedown", swallowRepeat, true);
  addEventListener("click", swallowRepeat, true);
}

/** @param {MouseEvent} event */
function swallowRepeat(event) {
  if (event.detail > 1) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else {
    removeEventListener("mousedown", swallowRepeat, true);
    removeEventListener("click", swallowRepeat, true);
  }
}
