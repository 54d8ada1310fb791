// The ways from one page of a long list to the others.

import { get } from "./api.js";
import { aside, h } from "./dom.js";
import { number } from "./format.js";
import { link } from "./route.js";

export const PAGE_ROWS = 50;

/** A link to a page. Its name lets it keep the focus while its address changes. */
export const turn = (route, text) => Object.assign(link(route, text), { name: text });

/** Nothing, if there is no other page. */
export const pager = (back, words, on) => (back || on) && h("div", { className: "row pages" }, back, words && aside(words), on);

const range = (skipped, shown, total) => shown > 0 && `${number(skipped + 1)}–${number(skipped + shown)} of ${number(total)}`;

/** For a list whose pages are counted from its start. `by` is what the address calls `skip`. */
export function inOrder({ skip, size = PAGE_ROWS, total }, route, { by = "skip", back = "Previous", on = "Next", first, last } = {}) {
  const to = (start, text) => text && turn({ ...route, [by]: start > 0 ? start : null }, text);
  const end = size * Math.floor((total - 1) / size);
  return pager(
    skip > 0 && [to(0, first), to(Math.min(end, skip - size), back)],
    range(skip, Math.min(size, total - skip), total),
    skip + size < total && [to(skip + size, on), to(end, last)],
  );
}

/** For a list that grows at its top. An older page stays the same as it grows. */
export function newestFirst({ rows, stop, total }, route) {
  return pager(
    stop < total && turn({ ...route, before: stop + PAGE_ROWS < total ? stop + PAGE_ROWS : null }, "Newer"),
    range(total - stop, rows.length, total),
    stop > rows.length && turn({ ...route, before: stop - rows.length }, "Older"),
  );
}

/** The page of a topic's records that the address names, and its pager. Their number is not known. */
export async function recent(topic, { view, before, partition }) {
  const { records: found } = await get("viewer/recent", { topic, before, partition, limit: PAGE_ROWS + 1 });
  const records = found.slice(0, PAGE_ROWS);
  const older = found.length > PAGE_ROWS && turn({ view, before: records.at(-1).offset, partition: records.at(-1).partition }, "Older");
  return { records, pages: pager(before && turn({ view }, "Newest"), null, older) };
}
