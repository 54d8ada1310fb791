// What has happened to a task or an alert, newest first, in pages. Each row leads to its audit.

import { get } from "./api.js";
import { aside, badge, h, table } from "./dom.js";
import { number, time } from "./format.js";
import { address, link } from "./route.js";

export const PAGE_ROWS = 50;

const WORDS = {
  started: "Started",
  resumed: "Resumed",
  retried: "Given fresh attempts",
  repeated: "A new run began",
  displaced: "Another task took over",
  late: "Became late",
  paused: "Paused",
  cancelled: "Cancelled",
  done: "Done",
  scheduled: "Waits for its next run",
  instruction: "Instruction",
  repair: "Repair queued",
  "skill finished": "The robot finished",
  "skill failed": "The robot failed",
  "skill expired": "Not begun in time",
  "skill dropped": "The robot gave it up",
  "goal satisfied": "Reached",
  "goal withdrawn": "Withdrawn",
  "goal failed": "Given up",
  "goal cancelled": "Cancelled",
  "goal changed": "Changed",
  "goal pending": "To be reached again",
  "alert raised": "Raised",
  "alert cleared": "Cleared",
  "alert set": "Rule set",
  "alert forgotten": "Rule forgotten",
};
const TONES = {
  good: ["done", "goal satisfied", "alert cleared"],
  bad: ["late", "paused", "repair", "skill failed", "skill expired", "goal withdrawn", "goal failed", "alert raised"],
};

/** `page` is of the `series` of a `name`, and `route` shows it. `about` gives what a row is about. */
export function timeline(page, { series, name }, route, about) {
  const row = (each, n) => {
    const what = link({ view: "happening", series, name, number: page.stop - 1 - n }, WORDS[each.what] ?? each.what);
    what.className = Object.keys(TONES).find((tone) => TONES[tone].includes(each.what)) ?? "";
    return [time(each.time), what, [about?.(each), " ", each.text, each.attempt > 1 && [" ", badge(`attempt ${each.attempt}`)]]];
  };
  return [Object.assign(table(["When", "What", "Details"], page.rows.map(row)), { className: "timeline" }), newestFirst(page, route)];
}

/** The ways on from a page of a list that grows at its top. An older page stays the same as it grows. */
export function newestFirst({ rows, stop, total }, route) {
  const newer = stop < total && link({ ...route, before: stop + PAGE_ROWS < total ? stop + PAGE_ROWS : null }, "Newer");
  const older = stop > rows.length && link({ ...route, before: stop - rows.length }, "Older");
  return pages(total - stop, rows.length, total, newer, older);
}

/** The same for a list that is read from its start. */
export function inOrder({ skip, size = PAGE_ROWS, total }, route) {
  const previous = skip > 0 && link({ ...route, skip: Math.max(0, Math.min(skip, total) - size) || null }, "Previous");
  const next = skip + size < total && link({ ...route, skip: skip + size }, "Next");
  return pages(skip, Math.min(size, total - skip), total, previous, next);
}

function pages(skipped, shown, total, ...links) {
  const range = shown > 0 && aside(`${number(skipped + 1)}–${number(skipped + shown)} of ${number(total)}`);
  return links.some(Boolean) && h("p", { className: "pages" }, range, links);
}

/** A row's record takes a search of the log, so it is looked for only when the row is opened. */
export async function happening({ series, name, number }) {
  const asked = location.hash;
  const { topic, offset } = await get("viewer/happening", { series, name, number });
  if (location.hash === asked) location.replace(address({ view: "audit", topic, offset }));
  return { content: [h("h2", {}, "Audit")] };
}
