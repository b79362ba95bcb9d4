// What a tag does where there is Web Push: its switch, and its report of what it has shown.

import { isInSight } from "../list/sight.js";
import { adoptStyles, stylesOf } from "../loader.js";
import { listenUntil, part, write } from "../tag/dom.js";
import { Subscription } from "./device.js";
import { reportSeen } from "./seen.js";

/** @import { Connection } from "../connection.js" */
/** @import { Item, PushOptions, Setup } from "../types.js" */

/** @type {WeakMap<Connection, Subscription>} */
const subscriptions = new WeakMap();

/** @param {Omit<Setup, "redraw">} setup @param {PushOptions} options @param {Item[]} shown So far. */
export function startPush(setup, options, shown) {
  const { root, connection, signal } = setup;
  const isPreferences = root.host.localName === "notification-preferences";
  const subscription = subscriptions.get(connection) ?? new Subscription(connection, options);
  if (isPreferences || !subscriptions.has(connection)) subscription.keepUp(isPreferences);
  subscriptions.set(connection, subscription);
  if (!isPreferences) reportSeen(connection, options.types, shown, signal);
  if (part(root, "push")) runSwitch(setup, subscription, isPreferences);
}

/** @param {Omit<Setup, "redraw">} setup @param {Subscription} subscription @param {boolean} isAlwaysShown */
function runSwitch({ root, connection, labels, signal }, subscription, isAlwaysShown) {
  const box = part(root, "push");
  const input = /** @type {HTMLInputElement} */ (part(root, "push-switch"));
  let wasUsed = false;

  function draw() {
    const { state, wanted, hasFailed } = subscription;
    const canChoose = state === "on" || state === "off";
    // The bell offers it. Once it is on, the preferences are the place for it, if there are any.
    const isOffered = state === "off" || (state === "on" && !part(root, "preferences-link"));
    box.hidden = connection.status === "signed-out" || !(isAlwaysShown || isOffered || wasUsed);
    input.checked = wanted ?? state === "on";
    input.disabled = !canChoose;
    input.ariaBusy = `${wanted !== undefined}`;
    input.part.toggle("on", input.checked);
    const note = canChoose ? hasFailed && "error" : `push_${state}`;
    write(part(root, "push-note"), note ? labels[note] : "");
  }

  adoptStyles(root, stylesOf("push"));
  const on = listenUntil(signal);
  on(input, "change", async () => {
    wasUsed = true;
    await subscription.turn(input.checked);
    if (!subscription.hasFailed || isInSight(input)) return;
    // This code loads apart from the edits, which tell of failures. See edits.js.
    const detail = { about: labels.push, label: "error" };
    connection.dispatchEvent(new CustomEvent("failure", { detail }));
  });
  on(subscription, "change", draw);
  on(connection, "change", draw);
  on(window, "focus", draw); // the user may be back from the browser's settings
  draw();
}
