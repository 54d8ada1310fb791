// What the search box leads to: the objects and scenes for a name, or else the answer to a question.

import { answer } from "./answer.js";
import { get } from "./api.js";
import { aside, h, paragraph, section } from "./dom.js";
import { point, time } from "./format.js";
import { hiddenSwitch, objectTable } from "./lists.js";
import { link } from "./route.js";

const [ROWS, SCENES] = [30, 5];

/** The server's grammar tells a question from a name, unless the address says how to read the text. */
export async function search(route) {
  const { q, as = (await get("viewer/reading", { text: q })).reading } = route;
  const instead = (other, offer) => paragraph(link({ q, as: other }, offer));
  if (as === "question") return answer(route, instead("name", "Search for it as a name instead"));
  return found(route, instead("question", "Ask it as a question instead"));
}

async function found({ q: text, at, all }, instead) {
  const [{ objects, similar, left_out }, { captions }] = await Promise.all([
    get("find", { text, at, all, limit: ROWS }),
    get("captions", { text, at, limit: SCENES }),
  ]);
  const place = ({ position: [x, y] }) => link({ view: "near", x, y }, point([x, y]));
  const scene = (caption) => paragraph(aside(time(caption.time), " at ", place(caption)), h("br"), caption.text);
  const content = [
    h("h2", {}, `“${text}”`),
    objects.length ? objectTable(objects) : paragraph("No object was seen under that name."),
    objects.length === ROWS && paragraph(aside(`These are the best ${ROWS}.`)),
    left_out && paragraph(aside("Only names were searched, not looks: the server cannot use this memory’s image model.")),
    hiddenSwitch(),
    instead,
    section("Similar, but not what you asked for", objects.length ? [] : similar, objectTable),
    section("Scenes", captions, (each) => each.map(scene)),
    captions.length === SCENES && paragraph(aside(`These are the best ${SCENES}.`)),
  ];
  return { content, pins: objects };
}
