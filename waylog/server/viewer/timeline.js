// What has happened to a task or an alert, newest first, in pages. Each row leads to its audit.

import { get } from "./api.js";
import { badge, h, table } from "./dom.js";
import { time } from "./format.js";
import { newestFirst } from "./pages.js";
import { address, here, link } from "./route.js";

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

/** A row's record takes a search of the log, so it is looked for only when the row is opened. */
export async function happening({ view, series, name, number }) {
  const { topic, offset } = await get("viewer/happening", { series, name, number });
  // Not the whole address is compared, since the map adds its own part meanwhile.
  const isStillWanted = Object.entries({ view, series, name, number }).every(([key, value]) => here()[key] === value);
  if (isStillWanted) location.replace(address({ view: "audit", topic, offset }));
  return { content: [h("h2", {}, "Audit")] };
}
