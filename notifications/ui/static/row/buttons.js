// The action buttons of a row, and what came of pressing one.

import { part, write } from "../tag/dom.js";
import { create } from "./nodes.js";

/** @import { ItemView, Labels } from "../types.js" */

/**
 * @param {HTMLElement} box @param {ItemView} item @param {Labels} labels
 * @param {string} titleId Tells one row's "Accept" from another's.
 */
export function drawButtons(box, item, labels, titleId) {
  const { actions = [], acted, attempt } = item;
  box.hidden = !actions.length || (!!item.archived_at && !acted);
  if (box.hidden) return;
  // Before it has anything to say, or screen readers would miss that.
  const outcome = part(box, "outcome") ?? box.appendChild(create("div", "outcome"));
  outcome.role = "status";
  const buttons = [...box.querySelectorAll("button")];

  actions.forEach(({ name, label }, index) => {
    const button = buttons[index] ?? box.insertBefore(create("button", "action"), outcome);
    const state = acted === name ? "done" : attempt?.name === name ? attempt.state : "";
    button.part = `action action-${name.replace(/[^\w-]/g, "-")} ${state}`.trim();
    button.dataset.name = name;
    button.hidden = !!acted && acted !== name;
    // Not `disabled`, which would drop the focus.
    button.ariaDisabled = `${!!acted || attempt?.state === "pending"}`;
    button.setAttribute("aria-describedby", titleId);
    write(button, label);
  });
  for (const extra of buttons.slice(actions.length)) extra.remove();

  const hasFailed = attempt?.state === "failed";
  outcome.classList.toggle("unseen", !hasFailed);
  if (hasFailed) write(outcome, attempt.message || labels[attempt.label ?? "error"]);
  else write(outcome, acted ? labels.acted : attempt ? labels.acting : "");
}
