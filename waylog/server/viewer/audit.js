// The changes of belief, and any record opened to what caused it.

import { get } from "./api.js";
import { code, facts, h, paragraph, section, table } from "./dom.js";
import { spelled, time } from "./format.js";
import { frame } from "./frames.js";
import { recent } from "./pages.js";
import { dated, sentence } from "./records.js";
import { auditLink, objectLink } from "./route.js";
import { worded } from "./wording.js";

export const audit = (route) => (route.offset ? opened(route) : list(route));

async function list(route) {
  const { records, pages } = await recent("mutations", route);
  const row = ({ offset, value }) => [offset, auditLink("mutations", offset, sentence(value))];
  const content = [
    h("h2", {}, "Changes of belief, newest first"),
    records.length ? table(["Number", "Change"], records.map(row)) : paragraph("There are none. Each change to an object, a fact or a goal is listed here, with its cause."),
    pages,
  ];
  return { content };
}

async function opened({ topic = "mutations", offset }) {
  const { before, after, rule, chain, frame: stored } = await get("audit", { topic, offset });
  const [{ value }] = chain;
  const picture = stored === "stored" ? frame(topic, offset, ...(value.event?.labels ?? []).map(({ box }) => box)) : paragraph("Its frame has expired or was purged, or was never stored.");
  const content = [
    h("h2", {}, sentence(value)),
    facts({ Record: `${topic} ${offset}`, Rule: rule && code(rule), Object: value.type === "object" && objectLink(after) }),
    h("div", { className: "beside" }, (before || after) && comparison(before, after), stored && picture),
    section("Back to the inputs", chain, (all) => h("ol", { className: "chain" }, steps(all))),
  ];
  return { content };
}

function comparison(before, after) {
  const row = (name) => {
    const [was, is] = [before, after].map((state) => (state ? written(name, state[name]) : "–"));
    return [name.replaceAll("_", " "), was, before && was !== is ? h("mark", {}, is) : is];
  };
  return table(["Field", "Before", "After"], Object.keys({ ...before, ...after }).map(row));
}

function written(name, value) {
  if (value == null) return "–";
  if (name === "fact") return spelled(value);
  if (name === "reason") return worded(value);
  if (["time", "first_seen", "last_seen"].includes(name)) return time(value).textContent;
  if (name === "labels") return Object.entries(value).map(([label, weight]) => `${label} ${written("", weight)}`).join(", ");
  if (Array.isArray(value)) return value.map((each) => written("", each)).join(", ") || "–";
  if (typeof value === "number") return `${+value.toFixed(3)}`;
  return typeof value === "object" ? (value.instruction ?? JSON.stringify(value)) : `${value}`;
}

/** A ledger record and the input that follows it say the same, so they share a step. */
function steps(chain) {
  const groups = [];
  chain.forEach((record, n) => {
    const input = chain[n - 1]?.value.input;
    if (input?.topic === record.topic && input.offset === record.offset) groups.at(-1).push(record);
    else groups.push([record]);
  });
  return groups.map((records) => h("li", {}, h("div", {}, dated(records[0].value)), records.map(whole)));
}

function whole({ topic, offset, value }) {
  const json = JSON.stringify(value, (name, each) => (["vectors", "cells"].includes(name) ? undefined : each), 2);
  return h("details", {}, h("summary", {}, `${topic} ${offset}`), h("pre", {}, json));
}
