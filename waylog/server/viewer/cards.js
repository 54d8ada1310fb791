// An object as a card of the review, beside its likely double if it has one.

import { aside, badge, h } from "./dom.js";
import { capitalised, counted, isListed, point } from "./format.js";
import { crop } from "./frames.js";
import { objectLink } from "./route.js";

/** `beside` is the double that the card was first drawn with. It stays, so that the card keeps its size. */
export function card({ object, places, reason, double, beside, is_in_pile }, { hasPictures, onChoose, onMerge }) {
  const side = (each, where) =>
    h("div", { className: "side" },
      hasPictures && h("div", { className: "picture" }, crop(each)),
      h("b", { title: each.label }, Object.assign(objectLink(each), { name: `${each.id} on ${object.id}` })),
      aside(`${counted(each.sightings, "sighting")} · ${where || point(each.position)}`),
    );
  const marks = [object.status !== "present" && badge(object.status), object.confirmed && badge("confirmed")];
  const why = double ? (beside ? "These may be one thing" : `It may be a double of another “${double.label}”`) : reason && capitalised(reason);
  const onclick = (event) => event.target.closest("a, button") || onChoose(object.id, event.shiftKey);
  const className = ["card", beside && "doubled", !(is_in_pile && isListed(object)) && "settled"].filter(Boolean).join(" ");
  return h("article", { className, onclick },
    h("input", { type: "checkbox", name: object.id, ariaLabel: `Select ${object.label}` }),
    side(object, !beside && places.join(", ")),
    beside && side(beside),
    h("div", { className: "why", title: why || "" },
      h("span", {}, marks.flatMap((each) => each && [each, " "]), why),
      beside && double && onMerge && h("button", { type: "button", name: `merge ${object.id}`, onclick: onMerge(object.id) }, "Merge these"),
    ),
  );
}
