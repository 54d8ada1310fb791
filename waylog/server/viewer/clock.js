// Reading times: those of the address, and those that someone has typed as the page writes them.

import { hasDate, moment } from "./format.js";

const SECONDS = /^(-?\d+(?:\.\d+)?) ?s?$/;
const DATE_AND_CLOCK = /^(?:(\d{4})-(\d\d?)-(\d\d?))?[ T]*(?:(\d\d?):(\d\d)(?::(\d\d))?)?$/;

/** The address gives a time in seconds or in ISO 8601. Any other text is NaN. */
export const secondsOf = (text) => (isNaN(text) ? Date.parse(text) / 1000 : +text);

/** In seconds, or NaN. A time without a date is on the day of `shown`, in the browser's zone. */
export function typedTime(typed, shown) {
  const text = typed.trim().replace(",", ".");
  if (SECONDS.test(text)) return parseFloat(text);
  const [, ...parts] = (text && DATE_AND_CLOCK.exec(text)) || [];
  if (!parts.length) return NaN;
  // On a clock that began at zero, 2:05 is 125 s, as on a stopwatch.
  if (!parts[0] && !hasDate(shown)) return parts.filter(Boolean).reduce((sum, part) => sum * 60 + +part, 0);
  const day = parts[0] ? parts.slice(0, 3) : moment(shown).split(/\D/, 3);
  const wanted = [...day, ...parts.slice(3)].map((part) => +(part ?? 0));
  const seconds = new Date(wanted[0], wanted[1] - 1, ...wanted.slice(2)) / 1000;
  // A date rolls 30 February over into March, and likewise the hour that summer time skips.
  return moment(seconds).split(/\D/).every((part, n) => +part === wanted[n]) ? seconds : NaN;
}
