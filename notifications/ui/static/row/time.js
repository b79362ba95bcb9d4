// How long ago, on which day and exactly when, in the page's language.

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/**
 * @typedef {object} Formats
 * @property {Intl.RelativeTimeFormat} words Has "now" and "yesterday".
 * @property {Intl.RelativeTimeFormat} numbers
 * @property {Intl.DateTimeFormat} exact
 * @property {Intl.DateTimeFormat} clock
 * @property {Intl.DateTimeFormat} weekday With the time of day.
 * @property {Intl.DateTimeFormat} day Of this year.
 * @property {Intl.DateTimeFormat} date
 */

/** @type {Map<string | undefined, Formats>} */
const cache = new Map();

/** The reader's language, or else that of the nearest `lang`. @param {Element} element A tag. */
export function localeOf(element) {
  const { locale = "en" } = JSON.parse(element.getAttribute("data-options") ?? "{}");
  const named = locale === "en" ? element.closest("[lang]")?.getAttribute("lang") : locale;
  // Intl throws on a bad tag, such as Babel's pt_BR.
  const lang = named?.replaceAll("_", "-");
  return lang?.match(/^[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2})?\b/i)?.[0];
}

/** @param {Date} time @param {string | undefined} locale */
export function exactly(time, locale) {
  return formats(locale).exact.format(time);
}

/** @param {Date} time @param {string | undefined} locale */
export function ago(time, locale) {
  const { words, numbers } = formats(locale);
  const now = new Date();
  const elapsed = now.getTime() - time.getTime();
  if (elapsed < MINUTE) return words.format(0, "second");
  if (elapsed < HOUR) return numbers.format(-Math.trunc(elapsed / MINUTE), "minute");

  // "Yesterday" is a day of the reader's calendar, not a span of hours.
  const days = calendarDay(now) - calendarDay(time);
  if (elapsed < DAY || days === 0) return numbers.format(-Math.trunc(elapsed / HOUR), "hour");
  if (days < 31) return words.format(-days, "day");
  if (days < 366) return numbers.format(-Math.trunc(days / 30.5), "month");
  return numbers.format(-Math.trunc(days / 365.25), "year");
}

/** @param {Date} time @param {string | undefined} locale */
export function dayName(time, locale) {
  const { words, day, date } = formats(locale);
  const now = new Date();
  // This clock may be behind the server's.
  const days = Math.max(calendarDay(now) - calendarDay(time), 0);
  if (days < 2) return words.format(-days, "day");
  return (time.getFullYear() === now.getFullYear() ? day : date).format(time);
}

/** A time to come, as briefly as is clear. @param {Date} time @param {string | undefined} locale */
export function soon(time, locale) {
  const { clock, weekday, exact } = formats(locale);
  const days = calendarDay(time) - calendarDay(new Date());
  return (days === 0 ? clock : days > 0 && days < 7 ? weekday : exact).format(time);
}

/** @param {Date} time */
function calendarDay(time) {
  return Date.UTC(time.getFullYear(), time.getMonth(), time.getDate()) / DAY;
}

/** @param {string | undefined} locale */
function formats(locale) {
  const found = cache.get(locale) ?? {
    words: new Intl.RelativeTimeFormat(locale, { numeric: "auto" }),
    numbers: new Intl.RelativeTimeFormat(locale),
    exact: new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" }),
    clock: new Intl.DateTimeFormat(locale, { timeStyle: "short" }),
    weekday: new Intl.DateTimeFormat(locale, {
      weekday: "short",
      hour: "numeric",
      minute: "2-digit",
    }),
    day: new Intl.DateTimeFormat(locale, { weekday: "long", month: "long", day: "numeric" }),
    date: new Intl.DateTimeFormat(locale, { dateStyle: "long" }),
  };
  cache.set(locale, found);
  return found;
}
