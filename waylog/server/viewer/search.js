// The panel beside the map: what is there, and what a search finds.

import { get } from "./api.js";
import { aside, badge, code, h, paragraph, section, table } from "./dom.js";
import { counted, isDoubtful, localised, point, time } from "./format.js";
import { dated } from "./records.js";
import { auditLink, link, objectLink } from "./route.js";
import { saveAs } from "./save.js";

const QUESTION = /\?\s*$|^\s*(where|when|what|which|how|is|are|was|were|did|do|does|have|has|can|take|find)\s/i;
const ROWS = 30;
const UNNAMED = "(unnamed)";

const named = (object) => [objectLink(object), " ", object.status !== "present" && badge(object.status)];

export function objectTable(objects) {
  const where = (object) => h("span", { className: "whole" }, point(object.position));
  const rows = objects.map((object) => [named(object), where(object), object.sightings]);
  return Object.assign(table(["Object", "x, y", "Seen"], rows), { className: "objects" });
}

export async function map(route, summary) {
  if (route.q) return QUESTION.test(route.q) ? answer(route) : found(route);
  if (!summary.objects) return { content: nothingYet(summary) };
  const { records } = route.at ? { records: [] } : await get("viewer/recent", { limit: 300 });
  const newest = Map.groupBy(records.filter(({ value }) => value.type === "object"), ({ value }) => value.after.id);
  const isListed = (object) => !isDoubtful(object) && object.label !== UNNAMED;
  const latest = [...newest.values()].map(([{ value }]) => value.after).filter(isListed).slice(0, 15);
  const content = [
    h("h2", {}, route.at ? "The map as it was" : `${counted(summary.objects, "object")}, ${counted(summary.captions, "caption")}`),
    route.at && paragraph("Searches and objects are of that time too, until you press Now."),
    paragraph("Click a mark, search for a thing, or ask a question such as “Where did you last see a chair?” A mark named “cup +3” stands for four objects."),
    saveAs(route),
    section("Latest changed", latest, objectTable),
  ];
  return { content };
}

export async function near({ x, y, at }) {
  const { objects } = await get("near", { x, y, at, limit: 100 });
  const title = `Nearest to ${point([+x, +y])}`;
  const list = objects.length ? objectTable(objects) : paragraph("There are no objects.");
  return { content: [h("h2", {}, title), list], pins: [{ label: "", position: [+x, +y] }] };
}

async function found({ q: text, at }) {
  const [{ objects, similar }, { captions }] = await Promise.all([
    get("find", { text, at, limit: ROWS }),
    get("captions", { text, at, limit: 5 }),
  ]);
  const place = ({ position: [x, y] }) => link({ view: "near", x, y }, point([x, y]));
  const scene = (caption) => paragraph(aside(time(caption.time), " at ", place(caption)), h("br"), caption.text);
  const content = [
    h("h2", {}, `“${text}”`),
    objects.length ? objectTable(objects) : paragraph("No object was seen under that name."),
    objects.length === ROWS && paragraph(aside(`These are the best ${ROWS}.`)),
    section("Similar, but not what you asked for", objects.length ? [] : similar, objectTable),
    section("Scenes", captions, (all) => all.map(scene)),
  ];
  return { content, pins: objects };
}

async function answer({ q: question, at }) {
  const { text, candidates, evidence } = await get("ask", { question, at });
  const records = await Promise.all(evidence.slice(0, 6).map(({ topic, offset }) => get("audit", { topic, offset })));
  const cited = ({ chain: [{ topic, offset, value }] }) => paragraph(auditLink(topic, offset, dated(value)));
  const row = (each, n) => [
    [`${n + 1}. `, each.object ? objectLink({ id: each.object, label: each.text }) : each.text],
    [time(each.time), h("br"), aside(`at ${point(each.position)}`)],
  ];
  const content = [
    h("h2", {}, question),
    h("p", { className: "answer" }, localised(text)),
    section("Places", candidates, (all) => table(["Seen as", "When"], all.map(row))),
    section("Evidence", records, (all) => all.map(cited)),
  ];
  return { content, pins: candidates.map(({ object, text, position }, n) => ({ id: object, label: `${n + 1}. ${text}`, position })) };
}

function nothingYet({ scope, rejects, waiting, captions }) {
  return [
    h("h2", {}, `No objects in “${scope}” yet`),
    captions > 0 && paragraph(`It has ${counted(captions, "caption")}, which you can search.`),
    rejects + waiting > 0 && paragraph(link({ view: "health" }, `${rejects} rejected, ${waiting} waiting for a pose: see why.`)),
    paragraph("Add a recording with ", code("waylog ingest FILE"), ", or post events to ", code("/api/events"), ". They show here as they arrive."),
    paragraph("If you have done so, check that the server has the same ", code("--home"), " and ", code("--scope"), "."),
  ];
}
