// The floor plan under the map, and the choice of a floor when there are several.

import { get, request } from "./api.js";
import { boundsOf } from "./bounds.js";
import { h } from "./dom.js";
import { clipped } from "./format.js";
import { amend, here, redraw } from "./route.js";

const [FREE, WALL] = [[255, 255, 255], [160, 171, 184]];
const ALL = "all";
const UNDERFOOT = 0.25; // Metres below its floor at which a thing is still on it, as in a place.

/** The colour of each occupancy, as a pixel's four bytes. What is unknown stays clear. */
const PALETTE = new Uint32Array(256);
for (let percent = 0; percent <= 100; percent++) {
  const colour = FREE.map((free, n) => free + ((WALL[n] - free) * percent) / 100);
  new Uint8Array(PALETTE.buffer).set([...colour, 255], 4 * percent);
}

const chooser = document.querySelector("#floor");
let plans = null;
let held = null; // The plan whose cells were fetched last, with their picture.

/** The plan of the floor in the address, or by default of the ground floor. */
function chosenPlan() {
  const { floor } = here();
  if (plans?.length > 1 && floor === ALL) return undefined;
  const away = (plan) => Math.abs(plan.floor - (+floor || 0));
  return plans?.toSorted((a, b) => away(a) - away(b))[0];
}

/** The height of the floor that the map is limited to, or null for all floors. */
export const chosenFloor = () => (plans?.length > 1 ? (chosenPlan()?.floor ?? null) : null);

/** Fetch the list of plans, unless the `cached` one will do, and the chosen one's cells if they are new. */
export async function loadPlan(cached) {
  if (!cached || !plans) ({ plans } = await get("viewer/floor-plans"));
  showChooser();
  const plan = chosenPlan();
  if (!plan || JSON.stringify(plan) === JSON.stringify(held?.plan)) return;
  const response = await request("viewer/floor-plan", { floor: plan.floor });
  if (!response.headers.get("ETag")?.includes(plan.checksum)) return; // It has been replaced, and the stream will say so.
  held = { plan, picture: pictureOf(plan, new Uint8Array(await response.arrayBuffer())) };
}

function pictureOf({ columns, rows }, cells) {
  const image = new ImageData(columns, rows);
  const pixels = new Uint32Array(image.data.buffer);
  for (let n = 0; n < pixels.length; n++) pixels[n] = PALETTE[cells[n]];
  const picture = h("canvas", { width: columns, height: rows });
  picture.getContext("2d").putImageData(image, 0, 0);
  return picture;
}

export function paintPlan(pen, camera) {
  if (!held || held.plan.floor !== chosenPlan()?.floor) return;
  const { origin, resolution } = held.plan;
  const side = resolution * camera.scale;
  pen.save();
  pen.translate(...camera.toScreen(origin));
  pen.rotate(-origin[2]);
  pen.scale(side, -side); // Its first row is at the origin, and y is up.
  // Enlarged cells keep their edges. Shrunk ones are blended, or thin walls would drop out.
  Object.assign(pen, { imageSmoothingEnabled: side * devicePixelRatio < 2, imageSmoothingQuality: "high" });
  pen.drawImage(held.picture, 0, 0);
  pen.restore();
}

/** The bounds of the map with its plan. They are null if there is nothing to draw. */
export function withPlan(extent) {
  const points = [...(extent ? [extent.slice(0, 2), extent.slice(2)] : []), ...(chosenPlan()?.corners ?? [])];
  return points.length ? boundsOf(points) : null;
}

/** Go to the floor of the first pin, if none is on the floor that is shown. */
export function revealFloor(pins) {
  const heights = pins.map(({ position }) => position[2]).filter((z) => z != null);
  if (chosenFloor() == null || !heights.length) return;
  const floors = heights.map((z) => (plans.findLast(({ floor }) => floor - UNDERFOOT <= z) ?? plans[0]).floor);
  if (!floors.includes(chosenFloor())) choose(floors[0]);
}

function choose(floor) {
  amend({ floor });
  redraw();
}

function showChooser() {
  const floors = plans.toReversed().map(({ floor, name }) => [`${floor}`, `Floor at ${floor} m: ${clipped(name, 40)}`]);
  const wanted = [...floors, [ALL, "All floors, with no plan"]];
  const offered = [...chooser.options].map(({ value, textContent }) => [value, textContent]);
  // A list that is open would close if it were filled again.
  if (`${wanted}` !== `${offered}`) chooser.replaceChildren(...wanted.map(([value, text]) => h("option", { value }, text)));
  Object.assign(chooser, { hidden: plans.length < 2, value: chosenFloor() ?? ALL });
}

chooser.onchange = () => choose(chooser.value);
