// An object's page, with the ways to put it right.

import { get } from "./api.js";
import { secondsOf } from "./clock.js";
import { badge, button, code, facts, h, once, paragraph, section, table } from "./dom.js";
import { applies, DONE, mark, merge, reasonField, undoButton, whyReadOnly } from "./edits.js";
import { capitalised, isDoubtful, isListed, point, time } from "./format.js";
import { crop, frame } from "./frames.js";
import { objectTable } from "./lists.js";
import { sendRobot } from "./orders.js";
import { PAGE_ROWS } from "./pages.js";
import { auditLink, objectLink } from "./route.js";
import { sightingList } from "./sightings.js";

const FRAMES = 6;
const PLACED = { observer: "where the robot stood", measured: "measured", triangulated: "triangulated" };

export async function object(route, summary) {
  try {
    return await described(route, summary);
  } catch (error) {
    if (error.status !== 400 || isNaN(secondsOf(route.at))) throw error;
    const { object } = await get("show", { object: route.id, limit: 1 });
    return { content: [h("h2", {}, object.label), paragraph("It was not seen until ", time(object.first_seen), ".")] };
  }
}

const RELATIONS = { on: "On", in: "Inside", under: "Under", "next to": "Next to" };

async function described({ id, at, from = 0 }, { writable }) {
  const [shown, story, page] = await Promise.all([
    get("show", { object: id, at, limit: 5 }),
    get("history", { object: id, at }),
    +from > 0 && get("history", { object: id, at, skip: from, limit: PAGE_ROWS }),
  ]);
  const { object } = shown;
  const editable = writable && !at;
  const listed = isListed(object);
  const flags = { confirmed: object.confirmed, doubtful: isDoubtful(object), ignored: object.ignored, moving: object.moving };
  const marks = Object.keys(flags).filter((flag) => flags[flag]);
  const content = [
    h("h2", {}, object.label, " ", badge(object.status), ...marks.flatMap((flag) => [" ", badge(flag)])),
    h("div", { className: "portrait" }, crop(object)),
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
    listed && (editable ? actions(object, [...shown.alike, ...shown.near]) : paragraph(whyReadOnly(writable))),
    h("h3", {}, "History"),
    history(story, editable),
    sightingList(story, page || story, +from, editable && listed),
    ...Object.entries(RELATIONS).map(([relation, title]) =>
      section(title, shown.relations.filter((item) => item.relation === relation).map((item) => item.object), objectTable),
    ),
    section("Nearby", shown.near, objectTable),
    section("Seen with", shown.together, objectTable),
    section("Alike", shown.alike, objectTable),
  ];
  return { content, pins: [object] };
}

function actions(object, others) {
  const form = (name, placeholder, text, edit) => {
    const input = h("input", { name, placeholder, ariaLabel: placeholder, required: true, autocomplete: "off" });
    input.setAttribute("list", `${name}-choices`);
    return h("form", { className: "row", onsubmit: once(({ target }) => edit(target[name].value.trim())) }, input, h("button", {}, text));
  };
  const simple = (text, kind) => applies(kind, object) && button(text, once(() => mark(kind, [object])));
  return [
    h("div", { className: "row" }, simple("Confirm", "confirm"), simple("Mark missing", "missing"), simple("Retract", "retract")),
    form("label", "Another label", "Relabel", (label) => mark("relabel", [object], { label })),
    form("into", "The object that it really is", "Merge", (into) => merge([[object.id, into]])),
    h("datalist", { id: "into-choices" }, others.map(({ id, label, position }) => new Option(`${label} at ${point(position)}`, id))),
    h("form", { className: "row", onsubmit: (event) => event.preventDefault() }, reasonField()),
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
    each.undone ? badge("undone") : editable && each.kind !== "undo" && undoButton("Undo", each.edit),
  ];
  const changed = (each) => capitalised(each.change) + (each.start ? ` from ${point(each.start)}` : "");
  const rows = [...changes.map((each) => [each.time, changed(each)]), ...edits.map((each) => [each.time, edited(each)])];
  return table(["When", "What"], rows.sort(([a], [b]) => a - b).map(([when, what]) => [time(when), what]));
}
