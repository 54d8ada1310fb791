// The panel of the named places, from which they are drawn, redrawn and forgotten.

import { get, post } from "./api.js";
import { placeBounds } from "./bounds.js";
import { confirmed } from "./dialog.js";
import { aside, button, h, notify, once, paragraph } from "./dom.js";
import { whyReadOnly } from "./edits.js";
import { chosenFloor } from "./floorplan.js";
import { counted } from "./format.js";
import { bringIntoView } from "./map.js";
import { drawPlace } from "./outline.js";

export async function places({ at }, { writable }) {
  const { places: all } = await get("places", { at });
  const editable = writable && !at;
  const draw = () => drawPlace({ floor: chosenFloor() });
  const content = [
    h("h2", {}, all.length ? counted(all.length, "place") : "No places yet"),
    paragraph("A place is a named part of the map, such as a room. Questions, alerts and tasks can use its name."),
    paragraph(editable ? button("Draw a place", draw) : whyReadOnly(writable)),
    h("ul", { className: "places" }, all.map((place) => row(place, editable))),
  ];
  return { content };
}

function row({ name, floor, ...shape }, editable) {
  const [left, bottom, right, top] = placeBounds(shape);
  const size = `${+(right - left).toFixed(1)} × ${+(top - bottom).toFixed(1)} m`;
  const control = (verb, onclick) => Object.assign(button(verb, onclick), { name: `${verb} ${name}`, ariaLabel: `${verb} ${name}` });
  // The panel keeps its buttons for as long as it reads the same, so the shape is in what they are compared by.
  const show = Object.assign(control("Show", () => bringIntoView([left, bottom, right, top])), { value: [left, bottom, right, top] });
  const edits = editable && [control("Redraw", () => drawPlace({ name, floor })), control("Forget", once(() => forget(name)))];
  return h("li", {}, h("span", {}, name, h("br"), aside(size, floor != null && `, on the floor at ${floor} m`)), show, edits);
}

async function forget(name) {
  if (!(await confirmed(`Forget the place “${name}”? Its objects stay, but questions, alerts and tasks can no longer use its name.`, "Forget"))) return;
  await post("viewer/place", { name, replace: true });
  notify(`Forgot the place “${name}”.`);
}
