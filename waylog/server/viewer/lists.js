// Lists of objects, each with its crop, and the switch that lets the hidden ones into them.

import { aside, badge, button, h, paragraph, table } from "./dom.js";
import { isDoubtful, point } from "./format.js";
import { crop } from "./frames.js";
import { go, here, link, objectLink } from "./route.js";

/** An object's crop, and beside it some words. The crop leads to the object too, but Tab stops only once. */
export function pictured(object, ...words) {
  const picture = Object.assign(link({ view: "object", id: object.id }, crop(object)), { tabIndex: -1, ariaHidden: true, name: `crop ${object.id}` });
  return h("div", { className: "pictured" }, picture, h("div", {}, words));
}

/** The badges that say why an object is hidden, if it is. */
export const whyHidden = (object) => [isDoubtful(object) && "doubtful", object.ignored && "ignored"].map((word) => word && [" ", badge(word)]);

function named(object) {
  const looks = object.matched_by === "appearance" && [h("br"), aside("Found by its looks")];
  return pictured(object, objectLink(object), object.status !== "present" && [" ", badge(object.status)], whyHidden(object), looks);
}

export function objectTable(objects) {
  const where = (object) => h("span", { className: "whole" }, point(object.position));
  const rows = objects.map((object) => [named(object), where(object), object.sightings]);
  return Object.assign(table(["Object", "x, y", "Sightings"], rows), { className: "objects" });
}

/** Why a list of all the shown objects is empty. */
export const whyNone = ({ has_objects, objects }) => (has_objects && !objects ? "Every object is hidden, as doubtful, ignored or unnamed." : "There are no objects.");

/** It sets the address's `all`, which other views then keep. */
export function hiddenSwitch() {
  const control = button("Show doubtful and ignored objects", () => go({ ...here(), all: here().all ? null : "true", skip: null }));
  return paragraph(Object.assign(control, { role: "switch", ariaChecked: Boolean(here().all) }));
}
