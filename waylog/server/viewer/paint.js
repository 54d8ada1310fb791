// Drawing a sheet of the map, and the pins that the panel has put on it.

import { placeBounds } from "./bounds.js";
import { paintPlan } from "./floorplan.js";
import { clipped } from "./format.js";
import { Lettering } from "./lettering.js";

const [INK, FAINT, MISSING, PIN] = ["#1f2933", "#5f6b7a", "#c2410c", "#db2777"];
const [PLACE, DRAFT] = ["#64748b", "#1d4ed8"];
const ROBOTS = ["#3b74e0", "#14897f", "#8757d3", "#9a7400"];

export function paint(pen, camera, sheet, pins) {
  const labels = new Lettering(pen, camera);
  pen.clearRect(0, 0, camera.width, camera.height);
  pen.lineJoin = "round";
  paintPlan(pen, camera);
  grid(pen, camera, labels);
  for (const { label, position } of pins) labels.beside(label, camera.toScreen(position), 12, PIN); // Clear of a robot that stands on it.
  for (const each of sheet.places) place(pen, camera, each, labels);
  const tracks = sheet.tracks.map((track, n) => ({ ...track, colour: ROBOTS[n % ROBOTS.length] }));
  for (const { lines, colour } of tracks) for (const points of lines) line(pen, points.map(camera.toScreen), `${colour}99`, 1.5);
  for (const { robot, pose, colour } of tracks) labels.beside(robot, camera.toScreen(pose), 12, colour);
  for (const mark of sheet.marks) footprint(pen, camera, mark);
  const widest = Math.max(2.5, Math.min(7, sheet.cell * camera.scale * 0.4));
  for (const { x, y, count, label, status, hidden } of sheet.marks) {
    const [at, colour] = [camera.toScreen([x, y]), status === "missing" ? MISSING : INK];
    const radius = Math.min(widest, 3.5 + Math.log10(count));
    disc(pen, at, radius + 1.5, "#ffffffdd"); // A dark mark may be on a dark wall.
    disc(pen, at, radius, pins.length ? `${colour}66` : `${colour}bb`);
    if (hidden) disc(pen, at, radius - 1.5, "white");
    labels.beside(clipped(label, 24) + (count > 1 ? ` +${count - 1}` : ""), at, radius, pins.length && colour === INK ? FAINT : colour);
  }
  for (const track of tracks) robot(pen, camera, track);
  for (const each of pins.toReversed()) pin(pen, camera, each);
  labels.write();
}

/** The corners of a place that is being drawn. The next goes where the mouse aims, or with keys in the middle. */
export function paintOutline(pen, camera, corners, aim) {
  const hasCross = !aim && pen.canvas.matches(":focus-visible");
  const [u, v] = aim ?? [camera.width / 2, camera.height / 2];
  const points = corners.map(camera.toScreen);
  line(pen, points, "white", 5);
  line(pen, points, DRAFT, 2);
  Object.assign(pen, { fillStyle: `${DRAFT}22` }).fill();
  pen.setLineDash([5, 5]);
  if (points.length) line(pen, [points.at(-1), ...(aim || hasCross ? [[u, v]] : []), points[0]], DRAFT, 1.5);
  pen.setLineDash([]);
  points.forEach((point, n) => {
    disc(pen, point, n ? 6 : 9, "white");
    disc(pen, point, n ? 4 : 7, DRAFT);
  });
  if (!hasCross) return;
  const cross = [[u - 12, v], [u + 12, v], [u, v], [u, v - 12], [u, v + 12]];
  line(pen, cross, "white", 5);
  line(pen, cross, INK, 1.5);
}

function line(pen, points, colour, width) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
}

function disc(pen, [u, v], radius, colour) {
  pen.beginPath();
  pen.arc(u, v, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colour }).fill();
}

function grid(pen, camera, labels) {
  const power = 10 ** Math.floor(Math.log10(70 / camera.scale));
  const step = [1, 2, 5, 10].map((n) => n * power).find((metres) => metres * camera.scale >= 70);
  const { left, bottom, right, top } = camera.box;
  const rule = (...ends) => line(pen, ends.map(camera.toScreen), "#1f293314", 1);
  const metres = (value) => `${+value.toFixed(3)} m`;
  for (let x = Math.ceil(left / step) * step; x < right; x += step) {
    rule([x, bottom], [x, top]);
    labels.from(metres(x), [camera.toScreen([x, 0])[0] + 3, 10], FAINT);
  }
  for (let y = Math.ceil(bottom / step) * step; y < top; y += step) {
    rule([left, y], [right, y]);
    labels.from(metres(y), [4, camera.toScreen([0, y])[1] - 9], FAINT);
  }
}

function place(pen, camera, { name, centre, radius, polygon, floor }, labels) {
  if (polygon) line(pen, polygon.map(camera.toScreen), "transparent", 1);
  else disc(pen, camera.toScreen(centre), radius * camera.scale, "transparent");
  pen.closePath();
  Object.assign(pen, { fillStyle: `${PLACE}1c` }).fill();
  pen.setLineDash([6, 4]);
  Object.assign(pen, { strokeStyle: `${PLACE}aa`, lineWidth: 1 }).stroke();
  pen.setLineDash([]);
  const [left, bottom, right, top] = placeBounds({ polygon, centre, radius });
  const [u, v] = camera.toScreen([(left + right) / 2, top]);
  // Above its outline, a room's name would be in the next room.
  const hasRoom = polygon && (top - bottom) * camera.scale > 50;
  labels.around(name.toUpperCase() + (floor == null ? "" : ` (z = ${floor})`), (hasRoom ? [13, 26, 39] : [-10]).map((down) => [u, v + down]), FAINT);
}

/** An object's extent, once that is larger than its mark. */
function footprint(pen, camera, { x, y, extent, status }) {
  const [width, height] = (extent ?? [0, 0]).map((metres) => metres * camera.scale);
  if (Math.max(width, height) < 12) return;
  const [[u, v], colour] = [camera.toScreen([x, y]), status === "missing" ? MISSING : INK];
  pen.beginPath();
  pen.roundRect(u - width / 2, v - height / 2, width, height, 2);
  Object.assign(pen, { fillStyle: `${colour}0d` }).fill();
  Object.assign(pen, { strokeStyle: `${colour}66`, lineWidth: 1 }).stroke();
}

/** An arrowhead, with a beam the way it faces. */
function robot(pen, camera, { pose: [x, y, yaw], colour }) {
  const [u, v] = camera.toScreen([x, y]);
  const beam = pen.createRadialGradient(u, v, 8, u, v, 46);
  beam.addColorStop(0, `${colour}88`);
  beam.addColorStop(1, `${colour}00`);
  pen.beginPath();
  pen.moveTo(u, v);
  pen.arc(u, v, 46, -yaw - 0.5, -yaw + 0.5);
  Object.assign(pen, { fillStyle: beam }).fill();
  const corner = ([turn, length]) => [u + length * Math.cos(yaw + turn), v - length * Math.sin(yaw + turn)];
  line(pen, [[0, 13], [2.45, 12], [Math.PI, 4], [-2.45, 12], [0, 13]].map(corner), "white", 4);
  Object.assign(pen, { fillStyle: colour }).fill();
}

/** An object's pin is a disc. Any other kind, such as where a caption was made, is a hollow diamond. */
function pin(pen, camera, { position, kind = "object" }) {
  const [u, v] = camera.toScreen(position);
  if (kind === "object") {
    disc(pen, [u, v], 8, "white");
    disc(pen, [u, v], 6, PIN);
  } else {
    const diamond = [[u, v - 7], [u + 7, v], [u, v + 7], [u - 7, v], [u, v - 7]];
    line(pen, diamond, "white", 6);
    Object.assign(pen, { fillStyle: "white" }).fill();
    line(pen, diamond, PIN, 2.5);
  }
}
