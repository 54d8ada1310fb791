// Values as people read them.

import { h } from "./dom.js";

const YEAR = 365 * 86400;
const MIN_CONFIDENCE = 0.5;

export const isWanted = ({ status, cancelled }) => ["pending", "withdrawn"].includes(status) && !cancelled;
export const isListed = ({ status }) => ["present", "missing"].includes(status);
export const isDoubtful = (object) => isListed(object) && object.confidence < MIN_CONFIDENCE;

export const hasDate = (seconds) => Math.abs(seconds) >= YEAR;

/** In the browser's zone. A clock that began at zero has no date. */
export function moment(seconds, { date = true } = {}) {
  if (!hasDate(seconds)) return `${+seconds.toFixed(1)} s`;
  const style = date ? { dateStyle: "short", timeStyle: "medium" } : { timeStyle: "medium" };
  return new Date(seconds * 1000).toLocaleString("sv", style); // Swedish dates are ISO 8601's.
}

export const time = (seconds, options) => h("time", { title: `${new Date(seconds * 1000)}` }, moment(seconds, options));
export const point = ([x, y]) => [x, y].map((metres) => (+metres.toFixed(2)).toFixed(2)).join(", ");
export const spelled = ([predicate, ...entities]) => `${predicate}(${entities.join(", ")})`;
export const claim = ({ fact, value }) => (value ? "" : "not ") + spelled(fact);
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** An answer gives its times in UTC, and the rest of the page in the browser's zone. */
export function localised(text) {
  const parts = text.split(/(\d{4}-\d\d-\d\dT\d\d:\d\d:[\d.]+Z)/);
  return parts.map((part, n) => (n % 2 && !isNaN(Date.parse(part)) ? time(Date.parse(part) / 1000) : part));
}
