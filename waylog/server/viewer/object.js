// An object's page, with the ways to put it right.

import { get, post } from "./api.js";
import { aside, badge, button, code, facts, h, notify, paragraph, section, table, worded } from "./dom.js";
import { counted, isDoubtful, point, time } from "./format.js";
import { frame } from "./frames.js";
import { sendRobot } from "./orders.js";
import { auditLink, link, objectLink } from "./route.js";
import { objectTable } from "./lists.js";

const ROWS = 50;
const FRAMES = 6;
const PLACED = { observer: "where the robot stood", measured: "measured", triangulated: "triangulated" };
const DONE = { confirm: "Confirmed", relabel: "Relabelled", missing: "Marked missing", retract: "Retracted", merge: "Merged", split: "Split", undo: "Undone" };

export async function object(route, summary) {
  try {
    return await described(route, summary);
  } catch (error) {
    if (!route.at || error.status !== 400 || isNaN(route.at)) throw error;
    const { object } = await get("show", { object: route.id, limit: 1 });
    return { content: [h("h2", {}, object.label), paragraph("It was not seen until ", time(object.first_seen), ".")] };
  }
}

const RELATIONS = { on: "On", in: "Inside", under: "Under", "next to": "Next to" };

async function described({ id, at, skip = 0 }, { writable }) {
  const [shown, story, page] = await Promise.all([
    get("show", { object: id, at, limit: 5 }),
    get("history", { object: id, at }),
    +skip > 0 && get("history", { object: id, at, skip, limit: ROWS }),
  ]);
  const { object } = shown;
  const sightings = (page || story).sightings.slice(0, ROWS);
  const editable = writable && !at;
  const listed = ["present", "missing"].includes(object.status);
  const applies = { confirmed: object.confirmed, doubtful: isDoubtful(object), ignored: object.ignored, moving: object.moving };
  const marks = Object.keys(applies).filter((mark) => applies[mark]);
  const turn = (to, text) => to >= 0 && to < object.sightings && link({ view: "object", id, skip: to }, text);
  const content = [
    h("h2", {}, object.label, " ", badge(object.status), ...marks.flatMap((mark) => [" ", badge(mark)])),
    facts({
      Position: `${point(object.position)} (${PLACED[object.position_source]})`,
      In: shown.places.join(", "),
      "First seen": time(object.first_seen),
      "Last seen": time(object.last_seen),
      "Best score": object.score.toFixed(2),
      Confidence: object.confidence.toFixed(2),
      Labels: Object.entries(object.labels).map(([label, share]) => `${label} ${Math.round(100 * share)}%`).join(", "),
      Extent: object.extent && `${object.extent.map((metres) => metres.toFixed(2)).join(" × ")} m`,
      "Merged into": shown.merged_into && objectLink({ id: shown.merged_into }),
      "In tasks": shown.entity,
      Id: code(object.id),
    }),
    editable && listed && sendRobot(object),
    section("Frames", story.sightings.filter(({ box }) => box), gallery),
    listed && h("h3", {}, "Review"),
    listed && (editable ? actions(object, [...shown.alike, ...shown.near]) : paragraph(aside(at ? "Go back to now to edit." : "This token can only read."))),
    h("h3", {}, "History"),
    history(story, editable),
    h("h3", {}, counted(object.sightings, "sighting")),
    table(["When", "Seen as", "Score"], sightings.map((each) => sighting(each, editable && listed))),
    h("div", { className: "row" }, turn(skip - ROWS, "Earlier"), turn(+skip + ROWS, "Later")),
    editable && listed && object.sightings > 1 && button("Split off the ticked sightings", () => edit("split", { object: id, sightings: ticked() })),
    ...Object.entries(RELATIONS).map(([relation, title]) =>
      section(title, shown.relations.filter((item) => item.relation === relation).map((item) => item.object), objectTable),
    ),
    section("Nearby", shown.near, objectTable),
    section("Seen with", shown.together, objectTable),
    section("Alike", shown.alike, objectTable),
  ];
  return { content, pins: [object] };
}

const ticked = () => [...document.querySelectorAll("#panel input:checked")].map((box) => box.name);
const typed = (name) => document.querySelector(`#panel input[name=${name}]`)?.value.trim() || null;

async function edit(kind, fields) {
  try {
    const done = await post(kind, { ...fields, by: "viewer", reason: typed("reason") });
    for (const form of document.querySelectorAll("#panel form")) form.reset();
    notify(`${DONE[kind]}.`, kind !== "undo" && button("Undo", () => edit("undo", { edit: done.edit })));
  } catch (error) {
    notify(worded(error.message));
  }
}

function actions({ id: object, confirmed, status }, others) {
  const form = (name, placeholder, text, kind) => {
    const onsubmit = (event) => {
      event.preventDefault();
      if (kind) edit(kind, { object, [name]: typed(name) });
    };
    const input = h("input", { name, placeholder, ariaLabel: placeholder, required: Boolean(kind), autocomplete: "off" });
    input.setAttribute("list", `${name}-choices`);
    return h("form", { className: "row", onsubmit }, input, kind && h("button", {}, text));
  };
  const simple = (text, kind) => button(text, () => edit(kind, { object }));
  return [
    h("div", { className: "row" }, !confirmed && simple("Confirm", "confirm"), status === "present" && simple("Mark missing", "missing"), simple("Retract", "retract")),
    form("label", "Another label", "Relabel", "relabel"),
    form("into", "The object that it really is", "Merge", "merge"),
    h("datalist", { id: "into-choices" }, others.map(({ id, label, position }) => new Option(`${label} at ${point(position)}`, id))),
    form("reason", "Reason for the next edit (optional)"),
  ];
}

function gallery(sightings) {
  const length = Math.min(FRAMES, sightings.length);
  const spread = Array.from({ length }, (_, n) => sightings[Math.floor((n * sightings.length) / length)]);
  return h("div", { className: "frames" }, spread.map(({ offset, box }) => frame("ledger", offset, box)));
}

function history({ changes, edits }, editable) {
  const edited = (each) => [
    auditLink("ledger", each.offset, DONE[each.kind] ?? each.kind),
    each.by && ` by ${each.by}`,
    each.reason && `: ${each.reason}`,
    " ",
    each.undone ? badge("undone") : editable && each.kind !== "undo" && button("Undo", () => edit("undo", { edit: each.edit })),
  ];
  const changed = (each) => each.change[0].toUpperCase() + each.change.slice(1) + (each.start ? ` from ${point(each.start)}` : "");
  const rows = [...changes.map((each) => [each.time, changed(each)]), ...edits.map((each) => [each.time, edited(each)])];
  return table(["When", "What"], rows.sort(([a], [b]) => a - b).map(([when, what]) => [time(when), what]));
}

function sighting({ id, time: when, label, score, offset }, editable) {
  const tick = editable && h("input", { type: "checkbox", name: id, ariaLabel: "Split this sighting off" });
  return [h("span", { className: "whole" }, tick, " ", auditLink("ledger", offset, time(when))), label, score?.toFixed(2) ?? "–"];
}
