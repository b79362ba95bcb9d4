// Toasts for new items, and for what has failed while no panel is open to say so.

import { applyChange } from "../edits/changes.js";
import { onPress, watchMouse } from "../list/pointer.js";
import { close, isOpen } from "../panel/popover.js";
import { keyOf, wording } from "../row/item.js";
import { Row } from "../row/row.js";
import { allBells, isReachable, listenUntil, part, withCount, write } from "../tag/dom.js";
import { ToastHome } from "./toast-home.js";
import { Urgent } from "./urgent.js";

/** @import { Edits } from "../edits/edits.js" */
/** @import { Change, Item, Setup } from "../types.js" */

/** @typedef {ReturnType<typeof keyOf>} Key */

const GATHER_MS = 250;
const SHOW_MS = 8000;
const QUIET_MS = 30_000;
const MOST_TOASTS = 3;
const MOST_OF_SCREEN = 0.4;
const TOAST_PIXELS = 110;
// The ids of the two toasts that are no items.
const SUMMARY = -1;
const FAILURE = -2;

export class Toasts {
  /** @type {Item[]} Oldest first. */ #items = [];
  /** @type {Item[]} A burst that is still being gathered. */ #arriving = [];
  /** @type {Map<Key, Row>} */ #rows = new Map();
  /** @type {Map<Key, number>} When each group last had a toast. */ #toasted = new Map();
  /** @type {HTMLElement | null} What had the focus before a toast did. */ #cameFrom = null;
  #isSummary = false;
  /** The summary's items are shown with it, as it had no panel to open. */ #isUnfolded = false;
  #gatherTimer = 0;
  #expiryTimer = 0;
  #dialogs = new MutationObserver(() => this.#draw());
  #setup;
  #edits;
  #changes;
  #box;
  #announcer;
  #home;
  #hasMouse;
  #urgent;
  #report;

  /** @param {Setup} setup @param {Edits} edits */
  constructor(setup, edits) {
    const { root, connection, labels, signal } = setup;
    this.#setup = setup;
    this.#edits = edits;
    this.#changes = edits.changes;
    this.#box = part(root, "toasts");
    this.#announcer = part(root, "announcer");
    this.#home = new ToastHome(root, [this.#box, this.#announcer]);
    this.#hasMouse = watchMouse(this.#box, () => this.#draw(), signal);

    const on = listenUntil(signal);
    this.#urgent = new Urgent(setup, () => this.#draw());
    const isAvailable = () => getComputedStyle(this.#box).display !== "none";
    this.#report = edits.failures.addSpeaker({ place: "toasts", isAvailable }, labels, signal);
    on(connection, "stale", () => this.dropRead());
    on(edits, "change", () => this.#draw());
    on(edits.actions, "answered", () => this.#items.length && this.#startExpiry());
    on(part(root, "panel"), "toggle", () => this.#keep(() => false));
    on(edits.changes, "saved", ({ detail }) => this.#dropWhatIsSettled(detail));
    on(window, "resize", () => this.#draw());
    // Not `focusin`, which stays inside a shadow root when the focus moves within it.
    on(window, "keyup", () => this.#rows.size && !this.#hasMouse() && this.#home.stayOutOfTheWay());
    on(this.#box, "focusin", ({ relatedTarget }) => {
      if (relatedTarget && !this.#box.contains(relatedTarget)) this.#cameFrom = relatedTarget;
    });
    on(this.#box, "keydown", (event) => {
      if (event.key !== "Escape") return;
      event.preventDefault(); // a dialog beneath stays open
      this.#press("close", event.target);
    });
    onPress(this.#box, (action, control) => this.#press(action, control), signal);
    this.#draw();
  }

  /** @param {Item} item */
  add(item) {
    const isUrgent = this.#setup.connection.options.urgent?.includes(item.type);
    if (!isUrgent && item.group_id && this.#merge(item)) return;
    // Now, as screen readers miss what is written to a region that has only just appeared.
    if (!this.#arriving.length) this.#home.settle();
    if (isUrgent) this.#urgent.add(item);
    this.#arriving.push(item);
    this.#gatherTimer ||= setTimeout(() => this.#showArrivals(), GATHER_MS);
  }

  /** Take down the toasts of what was read or removed elsewhere. */
  async dropRead() {
    const newest = Math.max(0, ...[...this.#arriving, ...this.#items].map((item) => item.id));
    if (!newest) return;
    const query = { unread_only: true, limit: 100 };
    /** @type {{ items: Item[], next_before: number | null } | null} */
    const page = await this.#setup.connection.get("items", query).catch(() => null);
    if (!page) return;
    const unread = new Map(page.items.map((item) => [keyOf(item), item]));
    /** A group may have lost a call. @param {Item} item */
    const current = (item) => {
      const isUnknown = item.id > newest || item.id < (page.next_before ?? 0);
      const found = item.id > newest ? undefined : unread.get(keyOf(item));
      // One whose button was pressed stays, to show what came of that.
      return found ?? (isUnknown || this.#edits.actions.attemptOn(item) ? item : []);
    };
    this.#arriving = this.#arriving.flatMap(current);
    this.#items = this.#items.flatMap(current);
    this.#draw();
  }

  forget() {
    clearTimeout(this.#gatherTimer);
    this.#gatherTimer = 0;
    this.#arriving = [];
    this.#items = [];
    this.#urgent.forget();
    this.#empty();
  }

  /**
   * A group that grows updates its toast, and gets no new one for a while.
   * @param {Item} item @returns {boolean} Whether that was all there is to do.
   */
  #merge(item) {
    const key = keyOf(item);
    const now = Date.now();
    for (const [each, time] of this.#toasted) if (now - time > QUIET_MS) this.#toasted.delete(each);
    const isShown = this.#items.some((each) => keyOf(each) === key);
    if (!isShown && !this.#toasted.has(key)) {
      this.#toasted.set(key, now);
      return false;
    }
    /** @param {Item} each */
    const latest = (each) => (keyOf(each) === key ? item : each);
    this.#arriving = this.#arriving.map(latest);
    this.#items = this.#items.map(latest);
    this.#draw();
    return true;
  }

  #showArrivals() {
    const { labels } = this.#setup;
    const arrived = this.#arriving;
    this.#arriving = [];
    this.#gatherTimer = 0;
    const urgent = this.#setup.connection.options.urgent ?? [];
    if (!anyPanelIsOpen()) this.#items.push(...arrived.filter((i) => !urgent.includes(i.type)));
    this.#draw();

    const titles = arrived.map((item) => wording(item, labels).title).reverse();
    const isBurst = titles.length > MOST_TOASTS;
    write(this.#announcer, isBurst ? withCount(labels, "burst", titles.length) : titles.join(". "));
    this.#startExpiry();
  }

  #startExpiry() {
    clearInterval(this.#expiryTimer);
    this.#expiryTimer = setInterval(() => this.#expire(), SHOW_MS);
  }

  #expire() {
    const inUse = this.#hasMouse() ? ":focus-visible, [part~=toast]:hover" : ":focus-visible";
    if (this.#isUnfolded || this.#box.querySelector(`${inUse}, [part~=pending]`)) return;
    clearInterval(this.#expiryTimer);
    write(this.#announcer, "");
    this.#keep(() => false);
    if (!this.#rows.size && !this.#arriving.length) this.#home.comeBack();
  }

  /** The stream would say so too, but later. @param {Change} change */
  #dropWhatIsSettled(change) {
    for (const item of this.#urgent.items) {
      if (applyChange(change, item) !== item) this.#urgent.close(item);
    }
    this.#items = this.#items.filter((item) => applyChange(change, item));
  }

  /** @param {(item: Item) => boolean} stays */
  #keep(stays) {
    this.#items = this.#items.filter(stays);
    this.#draw();
  }

  #draw() {
    if (this.#setup.signal.aborted) return;
    const failure = this.#failure();
    const lasting = [...this.#urgentToShow(), ...failure];
    if (!this.#items.length) this.#isSummary = this.#isUnfolded = false;
    this.#box.classList.toggle("unfolded", this.#isUnfolded);
    if (!this.#items.length && !lasting.length) {
      if (this.#box.firstChild) this.#empty();
      return;
    }
    this.#home.settle();
    this.#box.togglePopover(true);
    this.#dialogs.observe(document, { subtree: true, attributeFilter: ["open"] });
    if (failure.length && !this.#rows.has(FAILURE)) write(this.#announcer, failure[0].title);

    const isHeld = this.#hasMouse();
    const shownBefore = new Set(this.#rows.keys());
    /** @param {Item[]} items */
    const show = (items) => this.#show([...items, ...lasting], isHeld ? shownBefore : new Set());
    const areFew = !this.#isSummary && this.#items.length <= MOST_TOASTS;
    if (this.#isUnfolded) return show([this.#summary(), ...this.#items]);
    if (areFew) show(this.#items);
    if (!areFew || (this.#items.length > 1 && this.#isTooTall)) {
      // Under the pointer the toasts stay as they are, and the summary waits.
      this.#isSummary ||= !isHeld;
      show(
        this.#isSummary ? [this.#summary()] : this.#items.filter((i) => shownBefore.has(keyOf(i))),
      );
    }
    if (isHeld) return;
    for (const gap of this.#box.querySelectorAll(".gap")) gap.remove();
    this.#home.stayOutOfTheWay();
  }

  /** An open panel has them at its top. Older ones wait until these are closed. */
  #urgentToShow() {
    if (anyPanelIsOpen()) return [];
    const fitting = Math.floor((innerHeight * MOST_OF_SCREEN) / TOAST_PIXELS);
    return this.#urgent.items.slice(-Math.min(Math.max(fitting, 1), MOST_TOASTS));
  }

  get #isTooTall() {
    return this.#box.offsetHeight > innerHeight * MOST_OF_SCREEN;
  }

  /** @param {Item[]} items @param {Set<Key>} leaveGaps The toasts whose space must stay. */
  #show(items, leaveGaps) {
    const { root, labels } = this.#setup;
    const template = /** @type {HTMLTemplateElement} */ (root.getElementById("toasts"));
    const control = this.#box.querySelector(":focus");
    const byKeyboard = !!this.#box.querySelector(":focus-visible");
    for (const [key, { element }] of this.#rows) {
      if (items.some((item) => keyOf(item) === key)) continue;
      this.#rows.delete(key);
      if (leaveGaps.has(key)) element.replaceWith(gapFor(element));
      else element.remove();
    }
    for (const item of this.#edits.views(items)) {
      const row = this.#rows.get(keyOf(item)) ?? new Row(template, item, labels);
      row.update(item);
      row.element.classList.toggle("failure", item.id === FAILURE);
      part(row.element, "redo").hidden = !(item.id === FAILURE && this.#report()?.canRetry);
      // The stack stands on the bottom of the screen, so one more on top moves no other.
      if (!row.element.parentNode) this.#box.prepend(row.element);
      this.#rows.set(keyOf(item), row);
    }
    if (!control || isReachable(control)) return;
    const row = [...this.#rows.values()].find(({ element }) => element.contains(control));
    // After a click of the mouse, the focus would keep the other toasts for ever.
    if (byKeyboard && row) row.catchFocus();
    else if (byKeyboard && this.#rows.size) part(this.#box, "toast").focus();
    else this.#cameFrom?.focus({ preventScroll: true });
  }

  #empty() {
    const byKeyboard = this.#box.querySelector(":focus-visible");
    if (this.#box.matches(":focus-within")) {
      const bell = byKeyboard && part(this.#setup.root, "button");
      (this.#cameFrom ?? bell)?.focus({ preventScroll: true });
    }
    this.#cameFrom = null;
    this.#isSummary = false;
    this.#rows.clear();
    this.#box.replaceChildren();
    write(this.#announcer, "");
    this.#dialogs.disconnect();
    close(this.#box);
    if (!this.#arriving.length) this.#home.comeBack();
  }

  #summary() {
    return notice(SUMMARY, withCount(this.#setup.labels, "burst", this.#items.length));
  }

  /** One toast for all failures, or none. */
  #failure() {
    const report = this.#report();
    return report ? [notice(FAILURE, report.reason, report.about)] : [];
  }

  /** @param {string} action @param {HTMLElement} control */
  #press(action, control) {
    const item = [...this.#rows.values()].find((row) => row.element.contains(control))?.item;
    if (!item) return;
    if (["action", "mute", "undo"].includes(action)) {
      this.#edits.press(action, control, item, this.#setup.signal);
      return this.#startExpiry();
    }
    const isNotice = item.id === SUMMARY || item.id === FAILURE;
    if (action === "link" && isNotice && this.#openPanel()) return;
    if (item.id === FAILURE) {
      if (action === "close") this.#edits.giveUp();
      else this.#edits.retry();
      return;
    }
    if (action === "link" && isNotice) {
      this.#isUnfolded = !this.#isUnfolded;
      this.#draw();
      return this.#startExpiry();
    }
    if (!isNotice) this.#urgent.close(item);
    this.#keep(({ id }) => !isNotice && id !== item.id);
    if (action === "link" && !isNotice) this.#changes.mark(item, true);
  }

  /** It can't be used from a hidden bell, or from beneath a dialog. */
  #openPanel() {
    const { root } = this.#setup;
    if (!root.contains(this.#box) || !isReachable(root.host)) return false;
    part(root, "panel").togglePopover(true);
    return true;
  }
}

function anyPanelIsOpen() {
  return allBells().some(({ shadowRoot }) => shadowRoot && isOpen(part(shadowRoot, "panel")));
}

/** @param {number} id @param {string} title @returns {Item} */
function notice(id, title, body = "") {
  const now = new Date().toISOString();
  const type = id === SUMMARY ? "summary" : "failure";
  return { id, type, title, body, url: null, data: {}, created_at: now, read_at: now };
}

/** @param {HTMLElement} toast */
function gapFor(toast) {
  const gap = document.createElement("li");
  gap.className = "gap";
  gap.ariaHidden = "true";
  gap.style.height = `${toast.getBoundingClientRect().height}px`;
  return gap;
}
