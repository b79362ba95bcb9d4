// Places the panel beside its button, and closes it. The browser opens it.

import { listenUntil } from "../tag/dom.js";

/** @param {HTMLElement} panel */
export function isOpen(panel) {
  return panel.matches(":popover-open");
}

/** @param {HTMLElement} panel */
export function close(panel) {
  if (isOpen(panel)) panel.hidePopover();
}

/** @param {HTMLElement} panel @param {HTMLElement} button @param {AbortSignal} signal */
export function managePopover(panel, button, signal) {
  const on = listenUntil(signal);

  function place() {
    const { x, width, top, bottom } = button.getBoundingClientRect();
    const above = top > innerHeight - bottom;
    panel.style.setProperty("--x", `${x + width / 2}px`);
    panel.style.setProperty("--y", `${above ? innerHeight - top : bottom}px`);
    panel.classList.toggle("above", above);
  }

  // The second half of a double click would shut what the first has opened.
  on(button, "click", (event) => event.detail > 1 && event.preventDefault());
  on(window, "resize", () => isOpen(panel) && place());
  on(window, "scroll", () => isOpen(panel) && place());
  on(panel, "beforetoggle", ({ newState }) => {
    if (newState === "open") place();
    // Within a shadow root, the browser doesn't give the focus back.
    else if (panel.matches(":focus-within")) button.focus({ preventScroll: true });
  });
  on(panel, "toggle", () => {
    if (isOpen(panel) && !panel.matches(":focus-within")) panel.focus();
  });
  on(panel, "focusout", ({ relatedTarget: next }) => {
    if (next && next !== button && !panel.contains(next)) close(panel);
  });
  // Before iOS 18.3, Safari doesn't close a popover at a tap outside it.
  on(document, "pointerup", (event) => {
    const path = event.composedPath();
    if (event.pointerType === "touch" && !path.includes(panel) && !path.includes(button)) {
      close(panel);
    }
  });
  // It may have been opened before this script ran.
  if (isOpen(panel)) place();
}
