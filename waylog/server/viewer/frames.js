// An object's best crop, and a camera's frame with a box, which a click enlarges.

import { modal } from "./dialog.js";
import { aside, button, h } from "./dom.js";
import { image, Picture } from "./pictures.js";
import { auditLink, here } from "./route.js";

const FRESH_MILLISECONDS = 60_000;
const editions = new Map(); // For each object, since when its crop has stood, and with how many sightings.

class Crop extends Picture {
  draw = (picture) => picture.src && image(picture, "");
}
customElements.define("object-crop", Crop);

/** It needs only the object's `id`, and takes no room if there is no picture. The CSS variable `--crop` is its size. */
export function crop({ id, sightings, last_seen }) {
  const { at } = here();
  const until = at && last_seen <= at ? last_seen : at; // Moving the slider then asks only for what may differ.
  const key = `crop ${id} ${until} ${edition(id, at ? undefined : sightings)}`;
  return keyed(h("object-crop", { key, route: ["viewer/crop", { object: id, at: until }] }), key);
}

/** An object that is seen again and again may get a better crop, which is looked for once a minute. */
function edition(id, sightings) {
  const old = editions.get(id);
  const isStale = !old || (sightings && sightings !== old.sightings && performance.now() - old.since > FRESH_MILLISECONDS);
  if (isStale) editions.set(id, { since: performance.now(), sightings });
  return editions.get(id).since;
}

/** A mutation that gives or takes sightings without being one, such as a split or its undo, outdates a crop at once. */
export function outdateCrop({ value: { type, sighting, before, after } }) {
  if (type === "object" && !sighting && before?.sightings !== after.sightings) editions.delete(after.id);
}

class Frame extends Picture {
  draw(picture) {
    if (!picture.src) return aside(picture.error?.message);
    const opener = button(boxed(picture, this), (event) => {
      event.preventDefault();
      enlarge(boxed(picture, this), ...this.record);
    });
    return Object.assign(opener, { name: this.key, title: "Enlarge", ariaLabel: "Enlarge the frame" });
  }
}
customElements.define("camera-frame", Frame);

/** The frame that a record was made of. Each box is left, top, right and bottom in the frame's pixels. */
export function frame(topic, offset, ...boxes) {
  const [key, route] = [`frame ${topic} ${offset}`, ["frame", { topic, offset }]];
  return keyed(h("camera-frame", { key, route, boxes: boxes.filter(Boolean), record: [topic, offset] }), `${key} ${boxes}`);
}

/** The frame of a ledger record, with a dashed box where a thing is not. Its edges are shares of the frame's sides. */
export const spot = (offset, edges) => Object.assign(frame("ledger", offset, edges), { isSpot: true });

/** A view is redrawn only if its HTML differs, so all that tells two pictures apart is put there. */
function keyed(element, shows) {
  element.dataset.shows = shows;
  return element;
}

function boxed(picture, { boxes, isSpot }) {
  const marks = boxes.map((box) => (isSpot ? outline(box, { width: 1, height: 1 }, "box vacant") : outline(box, picture, "box")));
  const element = h("span", { className: "boxed" }, image(picture, "The camera's frame"), marks);
  element.style.setProperty("--aspect", picture.width / picture.height);
  return element;
}

function outline([left, top, right, bottom], { width, height }, className) {
  const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  const element = h("span", { className });
  element.style.inset = shares.map((share) => `${100 * Math.max(0, share)}%`).join(" ");
  return element;
}

function enlarge(picture, topic, offset) {
  const controls = h("div", { className: "row" }, button("Close"), auditLink(topic, offset, "Open its record"));
  // Any click closes it, but for the second half of the double click that opened it.
  const onclick = ({ detail }) => detail > 1 || dialog.close();
  const dialog = modal({ className: "enlarged", ariaLabel: "The camera's frame", onclick }, picture, controls);
}
