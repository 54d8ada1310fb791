// The answer to a question, with what its pins stand for, and all of its evidence.

import { get } from "./api.js";
import { aside, badge, h, paragraph, section } from "./dom.js";
import { clipped, localised, point, time } from "./format.js";
import { frame } from "./frames.js";
import { objectTable, pictured } from "./lists.js";
import { dated } from "./records.js";
import { auditLink, objectLink } from "./route.js";
import { rephrased } from "./wording.js";

/** For each kind of pin: its name on the map, and what it is. */
const PINS = {
  object: [(text) => text, "An object"],
  caption: [(text) => `Scene: ${text}`, "A caption, and no object. The pin is where the robot stood"],
  robot: [(text) => `Robot: ${text}`, "Where the robot was"],
  place: [(text) => `Place: ${text}`, "A named place"],
};

let trails = new Map(); // Those of the last answer, which a refresh need not fetch again.

export async function answer({ q: question, at }, instead) {
  const { text, candidates, evidence, objects } = await get("ask", { question, at });
  const cited = await traced([...evidence, ...candidates.flatMap((each) => each.evidence)]);
  const places = candidates.map((each, n) => ({ ...each, number: n + 1, kind: kindOf(each, cited) }));
  const content = [
    h("h2", {}, question),
    h("p", { className: "answer" }, localised(rephrased(text))),
    instead,
    section("On the map", places, (all) => all.map(explained)),
    section("Objects", objects.every(({ id }) => places.some(({ object }) => object === id)) ? [] : objects, objectTable),
    section("Evidence", [...cited], (all) => all.map(([offset, trail]) => piece(offset, trail, places))),
  ];
  const pin = ({ object, text, position, number, kind }) => ({ id: object, label: `${number}. ${PINS[kind][0](clipped(text, 30))}`, position, kind });
  return { content, pins: places.map(pin) };
}

/** The audit trail of each ledger record, by its offset. It is null if the record has expired. */
async function traced(records) {
  const gone = (error) => (error.status === 400 ? null : Promise.reject(error));
  const trail = async (offset) => [offset, trails.get(offset) ?? (await get("audit", { topic: "ledger", offset }).catch(gone))];
  return (trails = new Map(await Promise.all([...new Set(records.map(({ offset }) => offset))].map(trail))));
}

function kindOf({ object, evidence: [first] }, cited) {
  if (object) return "object";
  if (!first) return "place";
  return ["caption", undefined].includes(cited.get(first.offset)?.chain[0].value.event.type) ? "caption" : "robot";
}

function explained({ number, kind, object: id, text, missing, position, position_source, time: when }) {
  const what = kind === "object" && position_source === "observer" ? "An object. The pin is where the robot stood" : PINS[kind][1];
  const words = [
    `${number}. `,
    id ? objectLink({ id, label: text }) : text,
    missing && [" ", badge("missing")],
    h("br"),
    aside(`${what}, at ${point(position)}`, kind !== "place" && [h("br"), time(when)]),
  ];
  return h("div", { className: "entry" }, id ? pictured({ id }, words) : words);
}

function piece(offset, trail, places) {
  if (!trail) return paragraph(aside("A record that has expired."));
  const [{ value }] = trail.chain;
  const pins = places.filter(({ evidence }) => evidence.some((each) => each.offset === offset));
  const boxes = value.event.labels?.filter(({ text, box }) => box && pins.some((pin) => pin.text === text)) ?? [];
  const words = [auditLink("ledger", offset, dated(value)), pins.length > 0 && [h("br"), aside(`For ${pins.map((pin) => `pin ${pin.number}`).join(", ")}`)]];
  // Of two boxes with one label, the answer does not say which it means.
  const picture = trail.frame === "stored" && frame("ledger", offset, boxes.length === 1 && boxes[0].box);
  return h("div", { className: "entry evidence" }, picture, h("div", {}, words));
}
