// The panel beside the map: what is there, and what is near a point.

import { get } from "./api.js";
import { aside, h, paragraph, section } from "./dom.js";
import { counted, point } from "./format.js";
import { hiddenSwitch, objectTable, whyNone } from "./lists.js";
import { link } from "./route.js";
import { saveAs } from "./save.js";
import { search } from "./search.js";

const NEAREST = 100;

export async function map(route, summary) {
  if (route.q) return search(route);
  if (!summary.has_objects && !route.all) return { content: [nothingYet(summary), summary.span && hiddenSwitch()] };
  const latest = route.at ? [] : (await get("viewer/latest", { all: route.all })).objects;
  const content = [
    h("h2", {}, route.at ? "The map as it was" : `${counted(summary.objects, "object")}, ${counted(summary.captions, "caption")}`),
    route.at && paragraph("Searches and objects are of that time too, until you press Now."),
    !summary.objects && !route.at && !route.all && paragraph(whyNone(summary)),
    paragraph("Click a mark, search for a thing, or ask a question such as “Where did you last see a chair?” A mark named “cup +3” stands for four objects."),
    saveAs(route),
    hiddenSwitch(),
    section("Latest changed", latest, objectTable),
  ];
  return { content };
}

export async function near({ x, y, at, all }, summary) {
  const { objects } = await get("near", { x, y, at, all, limit: NEAREST });
  const title = `Nearest to ${point([+x, +y])}`;
  const list = objects.length ? objectTable(objects) : paragraph(whyNone(summary));
  const more = objects.length === NEAREST && paragraph(aside(`These are the nearest ${NEAREST}. Zoom in on the map for others.`));
  return { content: [h("h2", {}, title), hiddenSwitch(), list, more], pins: [{ label: "", position: [+x, +y], kind: "point" }] };
}

function nothingYet({ scope, rejects, waiting, captions }) {
  return [
    h("h2", {}, `No objects in “${scope}” yet`),
    captions > 0 && paragraph(`It has ${counted(captions, "caption")}, which you can search.`),
    rejects + waiting > 0 && paragraph(link({ view: "health" }, `${rejects} rejected, ${waiting} waiting for a pose: see why.`)),
    paragraph("Objects show here as soon as a robot reports them, or a recording is added."),
    paragraph("If you expected some, ask whoever runs the server to check that it has the same home and scope as the robot or the recording."),
  ];
}
