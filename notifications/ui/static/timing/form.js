// The controls of the timing. They are menus, as a time field would speak the browser's language.

import { localeOf } from "../row/time.js";
import { listenUntil, part, write } from "../tag/dom.js";

/** @import { Setup, TimingSettings } from "../types.js" */
/** @typedef {import("./timing.js").Save} Save */

const HALF_HOURS = Array.from({ length: 48 }, (_, half) => {
  return `${`${half >> 1}`.padStart(2, "0")}:${half % 2 ? "30" : "00"}`;
});
const NIGHT = { start: "22:00", end: "07:00", timezone: null };

export class TimingForm {
  /** @type {TimingSettings | undefined} */ #shown;
  #browsersZone = new Intl.DateTimeFormat().resolvedOptions().timeZone;
  #labels;
  #locale;
  #onChoice;

  /** @param {Setup} setup @param {(saves: Save[]) => void} onChoice */
  constructor({ root, labels, signal }, onChoice) {
    this.#labels = labels;
    this.#locale = localeOf(root.host);
    this.#onChoice = onChoice;
    this.element = part(root, "timing");
    const on = listenUntil(signal);
    on(this.element, "change", ({ target }) => this.#changed(target));
    on(this.#part("use-zone"), "click", () => {
      this.#part("zone").focus(); // as the button goes
      this.#chooseZone(this.#browsersZone);
    });
  }

  clear() {
    this.element.hidden = true;
    this.#shown = undefined;
    for (const select of this.element.querySelectorAll("select")) select.replaceChildren();
    write(this.#part("next"), "");
  }

  /** @param {TimingSettings} shown @param {boolean} isSaving */
  draw(shown, isSaving) {
    this.#shown = shown;
    this.element.hidden = false;
    this.#drawChannel(shown.channels[0], isSaving);
    this.#drawQuietHours(shown.quiet_hours);
    const [zone, offer] = [this.#zoneInEffect, this.#part("use-zone")];
    const zones = new Set([zone, this.#browsersZone, "UTC", ...Intl.supportedValuesOf("timeZone")]);
    this.#fill("zone", [...zones].sort(), nameOfZone, zone);
    // With no timing and no quiet hours to keep it, a zone would be saved nowhere.
    this.#part("zone-row").hidden = !(shown.channels[0] || shown.quiet_hours);
    offer.hidden = isSameZone(zone, this.#browsersZone);
    write(offer, this.#labels.use_zone.replace("{zone}", nameOfZone(this.#browsersZone)));
  }

  /** @param {TimingSettings["channels"][number] | undefined} channel @param {boolean} isSaving */
  #drawChannel(channel, isSaving) {
    this.#part("channel-row").hidden = this.#part("next").hidden = !channel;
    if (!channel) return;
    const { label, every, at, weekday, next } = channel;
    const labels = this.#labels;
    write(this.#part("channel"), label);
    this.#fill(
      "every",
      ["", "day", "week"],
      (name) => labels[`every_${name || "item"}`],
      every ?? "",
    );
    // 2024 began on a Monday.
    const day = (/** @type {string} */ n) =>
      this.#format(`2024-01-0${+n + 1}`, { weekday: "long" });
    this.#fill("weekday", [..."0123456"], day, `${weekday}`).hidden = every !== "week";
    this.#fillTimes("at", at).hidden = !every;
    if (isSaving) return;
    const text = next ? labels.next_mail.replace("{time}", this.#moment(next)) : labels.no_mail;
    write(this.#part("next"), text);
  }

  /** @param {TimingSettings["quiet_hours"]} hours */
  #drawQuietHours(hours) {
    const input = /** @type {HTMLInputElement} */ (this.#part("quiet-switch"));
    input.checked = !!hours;
    input.part.toggle("on", !!hours);
    this.#part("hours").hidden = !hours;
    if (!hours) return;
    // The same time twice could mean no hours or all of them.
    this.#fillTimes("start", hours.start, hours.end);
    this.#fillTimes("end", hours.end, hours.start);
    const zone = hours.timezone ?? this.#shown?.timezone ?? "UTC";
    write(this.#part("quiet-zone"), zone === this.#zoneInEffect ? "" : nameOfZone(zone));
  }

  get #zoneInEffect() {
    const { channels, quiet_hours: hours, timezone } = /** @type {TimingSettings} */ (this.#shown);
    const settings = channels[0]?.every || !hours ? channels[0] : hours;
    return settings?.timezone ?? timezone ?? "UTC";
  }

  /**
   * A site that knows no zone of the user's would take their first "08:00" for UTC. So that gets
   * the browser's.
   * @param {{ timezone: string | null } | null | undefined} setting
   */
  #zoneToSave(setting) {
    const { channels, quiet_hours: hours, timezone } = /** @type {TimingSettings} */ (this.#shown);
    const saved = setting?.timezone ?? channels[0]?.timezone ?? hours?.timezone;
    const isFirst = !(timezone || channels[0]?.every || hours);
    return saved ?? (isFirst ? this.#browsersZone : null);
  }

  /** @param {HTMLInputElement} control */
  #changed(control) {
    if (!this.#shown) return;
    const [{ channels, quiet_hours: hours }, { value }] = [this.#shown, control];
    const name = control.part[control.part.contains("switch") ? 1 : 0];
    if (name === "zone") return this.#chooseZone(value);
    const isOfTheChannel = ["every", "weekday", "at"].includes(name);
    const timezone = this.#zoneToSave(isOfTheChannel ? channels[0] : hours);
    if (isOfTheChannel) {
      const chosen = name === "weekday" ? Number(value) : value || null;
      return this.#onChoice([timingSave({ ...channels[0], timezone, [name]: chosen })]);
    }
    const switched = control.checked ? NIGHT : { start: null, end: null };
    const times = name === "quiet-switch" ? switched : { ...hours, [name]: value };
    this.#onChoice([this.#quietSave({ ...times, timezone })]);
  }

  /** @param {string} timezone */
  #chooseZone(timezone) {
    if (!this.#shown) return;
    const { channels, quiet_hours: hours } = this.#shown;
    const saves = channels.slice(0, 1).map((channel) => timingSave({ ...channel, timezone }));
    this.#onChoice(hours ? [...saves, this.#quietSave({ ...hours, timezone })] : saves);
  }

  /** @param {object} body @returns {Save} */
  #quietSave(body) {
    return { route: "me/quiet-hours", body, about: this.#labels.quiet_hours };
  }

  /** @param {string} name @param {string} chosen It may be no half hour. @param {string} [taken] */
  #fillTimes(name, chosen, taken) {
    const times = [...new Set([...HALF_HOURS, chosen])].filter((time) => time !== taken).sort();
    const text = (/** @type {string} */ t) =>
      this.#format(`2024-01-01T${t}Z`, { timeStyle: "short" });
    return this.#fill(name, times, text, chosen);
  }

  /**
   * The options are made again only if they differ, which keeps an open menu open.
   * @param {string} name @param {string[]} values @param {(value: string) => string} text
   * @param {string} chosen
   */
  #fill(name, values, text, chosen) {
    const select = /** @type {HTMLSelectElement} */ (this.#part(name));
    if (`${[...select.options].map((option) => option.value)}` !== `${values}`) {
      select.replaceChildren(...values.map((value) => new Option(text(value), value)));
    }
    if (select.value !== chosen) select.value = chosen;
    return select;
  }

  /** @param {string} time */
  #moment(time) {
    /** @type {Intl.DateTimeFormatOptions} */
    const parts = {
      weekday: "long",
      day: "numeric",
      month: "long",
      hour: "numeric",
      minute: "2-digit",
    };
    try {
      return this.#format(time, { ...parts, timeZone: this.#zoneInEffect });
    } catch {
      return this.#format(time, { ...parts, timeZoneName: "short" }); // a zone with no such name
    }
  }

  /** @param {string} time @param {Intl.DateTimeFormatOptions} options */
  #format(time, options) {
    return new Date(time).toLocaleString(this.#locale, { timeZone: "UTC", ...options });
  }

  /** @param {string} name */
  #part(name) {
    return part(this.element, name);
  }
}

/** @param {TimingSettings["channels"][number]} channel @returns {Save} */
function timingSave({ name, label, every, at, weekday, timezone }) {
  return {
    route: "me/timing",
    body: { channel: name, every, at, weekday, timezone },
    about: label,
  };
}

/** @param {string} zone */
function nameOfZone(zone) {
  return zone.replaceAll("_", " ");
}

/** A browser may know a zone by an older name, such as Asia/Calcutta. @param {string} a @param {string} b */
function isSameZone(a, b) {
  try {
    return new Intl.DateTimeFormat("en", { timeZone: a }).resolvedOptions().timeZone === b;
  } catch {
    return false;
  }
}
