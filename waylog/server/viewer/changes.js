// What appeared, moved, went missing or returned since a time, with the frames before and after.

import { get, Refused } from "./api.js";
import { secondsOf, typedTime } from "./clock.js";
import { aside, badge, button, h, paragraph } from "./dom.js";
import { counted, moment, number, point, time } from "./format.js";
import { frame, spot } from "./frames.js";
import { hiddenSwitch, pictured, whyHidden } from "./lists.js";
import { inOrder } from "./pages.js";
import { address, go, objectLink, redraw } from "./route.js";
import { lastVisit, markSeen } from "./visits.js";

const ROWS = 10;
const KINDS = { appeared: "appeared", moved: "moved", missing: "went missing", returned: "returned" };
const PRESETS = { visit: "My last visit", hour: "An hour ago", day: "A day ago", week: "A week ago", start: "The start" };
const SECONDS = { hour: 3600, day: 86400, week: 7 * 86400 };
const INSTANT = 1e-4;

export async function changes(route, { scope, span }) {
  const heading = h("h2", {}, "What changed");
  if (!span) return { content: [heading, paragraph("Nothing has been heard yet. What appears, moves, goes missing or returns will be listed here.")] };
  const { at, all, kind } = route;
  const [visit, skip] = [lastVisit(scope), Math.max(0, parseInt(route.skip) || 0)];
  const chosen = route.since && route.since !== "visit" ? route.since : visit == null ? "day" : "visit";
  const end = at ? Math.min(span[1], secondsOf(at)) : span[1];
  const since = chosen === "visit" ? visit + INSTANT : chosen === "start" ? span[0] : chosen in SECONDS ? Math.max(span[0], end - SECONDS[chosen]) : +chosen;
  if (!Number.isFinite(since)) throw new Refused("The address has no time to list changes from.", 400);
  const page = await get("viewer/changes", { since, at, all, kind, skip, limit: ROWS });
  const total = Object.values(page.counts).reduce((sum, count) => sum + count, 0);
  const listed = kind ? (page.counts[kind] ?? 0) : total;
  const to = (changed) => ({ view: "changes", since: route.since, kind, ...changed });
  const presets = Object.keys(PRESETS).filter((name) => name !== "visit" || visit != null);
  const tally = (name) => choice(to({ kind: name }), kind === name, `${number(page.counts[name])} ${KINDS[name]}`);
  const seen = () => {
    markSeen(scope, span[1]);
    go({ view: "changes" });
    redraw();
  };
  const content = [
    heading,
    h("div", { className: "row choices" }, aside("Since"), presets.map((name) => choice(to({ since: name }), name === chosen, PRESETS[name]))),
    sinceForm(end, (seconds) => go(to({ since: seconds }))),
    hiddenSwitch(),
    since > end && chosen !== "visit" ? paragraph("That is later than ", at ? "the time that is shown, " : "the last that was heard, ", time(end), ".") : period(total, chosen, since, end),
    (total > 0 || kind) && h("div", { className: "row choices" }, choice(to({ kind: null }), !kind, "All"), Object.keys(KINDS).filter((name) => page.counts[name]).map(tally)),
    page.changes.map((each, n) => change(each, skip + n + 1)),
    inOrder({ skip, size: ROWS, total: listed }, to({}), { first: "Newest", back: "Newer", on: "Older", last: "Oldest" }),
    total > 0 && !at && paragraph(button("Mark all as seen", seen)),
  ];
  return { content, pins: page.changes.flatMap((each, n) => pins(each, skip + n + 1)) };
}

const choice = (route, isCurrent, text) => h("a", { href: address(route), name: text.replace(/^[\d,]+/, ""), ariaCurrent: isCurrent ? "true" : null }, text);

function period(total, chosen, since, end) {
  if (!total) return paragraph("Nothing has changed since ", chosen === "visit" && "your last visit, which saw all up to ", time(since), ".");
  return paragraph(`${counted(total, "change")} from `, time(since), " to ", time(end), ".");
}

function sinceForm(end, use) {
  const onsubmit = (event) => {
    event.preventDefault();
    const field = event.target.since; // After a refresh, it is still the one that was typed in.
    const seconds = typedTime(field.value, end);
    if (Number.isFinite(seconds)) return use(seconds);
    field.setCustomValidity(`Type a time such as ${moment(end)}.`);
    field.reportValidity();
  };
  const oninput = (event) => event.target.setCustomValidity("");
  const input = h("input", { name: "since", required: true, autocomplete: "off", ariaLabel: "Since", placeholder: `Or a time, such as ${moment(end)}`, oninput });
  return h("form", { className: "row", onsubmit }, input, h("button", {}, "Show"));
}

function change({ change: kind, time: when, object, start, position, was, before, after }, n) {
  const where = start ? `from ${point(start)} to ${point(position)}` : `at ${point(position)}`;
  const words = [
    `${n}. `,
    objectLink(object),
    " ",
    Object.assign(badge(kind), { textContent: KINDS[kind] }),
    whyHidden(object),
    h("br"),
    aside(time(when), ` ${where}`, was && [h("br"), "Inferred: ", objectLink({ id: was, label: "one like it" }), " went missing, and this one appeared."]),
  ];
  const hasFrames = [before, after].some((side) => side?.frame);
  const frames = hasFrames && h("div", { className: "pair" }, shot("Before", before), shot("After", after));
  return h("article", { className: "entry" }, pictured(object, words), frames);
}

function shot(title, side) {
  const lack = side?.frame === "expired" ? "The frame has expired or was purged." : side ? "No frame was stored." : "No frame shows the spot empty.";
  const picture = side?.frame !== "stored" ? h("small", { className: "lack" }, lack) : side.spot ? spot(side.offset, side.spot) : frame("ledger", side.offset, side.box);
  return h("figure", {}, picture, h("figcaption", {}, aside(title, side && [", ", time(side.time)])));
}

function pins({ change: kind, object: { id, label }, start, position, was }, n) {
  const pin = { id, label: `${n}. ${label} ${KINDS[kind]}`, position, kind: kind === "missing" ? "vacated" : "object" };
  return start ? [pin, { id: was ?? id, label: `${n}. was here`, position: start, kind: "vacated" }] : [pin];
}
