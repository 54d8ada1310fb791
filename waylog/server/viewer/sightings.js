// An object's sightings, a page at a time, of which any can be ticked and split off.

import { button, h, once, table } from "./dom.js";
import { split } from "./edits.js";
import { counted, time } from "./format.js";
import { inOrder, PAGE_ROWS } from "./pages.js";
import { auditLink } from "./route.js";

const ticked = new Set(); // On whichever page.
let owner; // The id of the object whose sightings they are.

/** `story` is the object's history from its start, and `page` the same from sighting `from` on. */
export function sightingList({ object, sightings, expired }, page, from, isEditable) {
  const total = object.sightings - expired;
  const own = new Set(sightings.map(({ id }) => id));
  // An edit from elsewhere may have taken some away, which only a whole history can tell.
  if (isEditable) for (const id of ticked) if (object.id !== owner || (own.size >= total && !own.has(id))) ticked.delete(id);
  if (isEditable) owner = object.id;

  const canSplit = isEditable && object.sightings > 1;
  const splitOff = once(async () => {
    await split(object, [...ticked]);
    untick();
  });
  const list = h("div", { className: "sightings" },
    h("h3", {}, counted(object.sightings, "sighting")),
    table(["When", "Seen as", "Score"], page.sightings.slice(0, PAGE_ROWS).map((each) => row(each, canSplit))),
    inOrder({ skip: from, total }, { view: "object", id: object.id }, { by: "from", back: "Earlier", on: "Later" }),
    canSplit && h("div", { className: "row" }, h("button", { type: "button", name: "split", onclick: splitOff }), Object.assign(button("Untick all", untick), { name: "untick" })),
  );
  showTicks(list);
  return list;
}

function row({ id, time: when, label, score, offset }, canSplit) {
  const onchange = ({ target }) => {
    ticked[target.checked ? "add" : "delete"](id);
    showTicks();
  };
  const tick = canSplit && h("input", { type: "checkbox", name: id, ariaLabel: "Split this sighting off", onchange });
  return [h("span", { className: "whole" }, tick, " ", auditLink("ledger", offset, time(when))), label, score?.toFixed(2) ?? "–"];
}

function untick() {
  ticked.clear();
  showTicks();
}

function showTicks(list = document.querySelector("#panel .sightings")) {
  const [splitter, unticker] = list?.querySelectorAll("button") ?? [];
  if (!splitter) return;
  for (const box of list.querySelectorAll("input")) box.checked = ticked.has(box.name);
  splitter.textContent = `Split off ${ticked.size ? counted(ticked.size, "ticked sighting") : "the ticked sightings"}`;
  splitter.disabled = unticker.hidden = !ticked.size;
}
