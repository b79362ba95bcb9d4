// The times for which a row offers to snooze, by the reader's own clock.

const MORNING = 8;
const EVENING = 18;
const MONDAY = 1;

/** Each has the name of its label. @param {Date} now @returns {[string, Date][]} */
export function snoozeTimes(now) {
  /** @param {number} days @param {number} hour */
  const at = (days, hour) =>
    new Date(now.getFullYear(), now.getMonth(), now.getDate() + days, hour);
  const inAnHour = new Date(now.getTime() + 3_600_000);
  // On a Sunday, Monday is already offered as tomorrow.
  const toMonday = ((MONDAY - now.getDay() + 12) % 7) + 2;
  /** @type {[string, Date][]} */
  const times = [
    ["snooze_hour", inAnHour],
    ["snooze_evening", at(0, EVENING)],
    ["snooze_tomorrow", at(1, MORNING)],
    ["snooze_week", at(toMonday, MORNING)],
  ];
  return times.filter(([, time]) => time >= inAnHour);
}
