// Drawing a sheet of the map, and the pins that the panel has put on it.

import { clipped } from "./format.js";
import { Lettering } from "./lettering.js";

const [INK, FAINT, MISSING, PIN] = ["#1f2933", "#5f6b7a", "#c2410c", "#db2777"];
const ROBOTS = ["#3b74e0", "#14897f", "#8757d3", "#9a7400"];

export function paint(pen, camera, sheet, pins) {
  const labels = new Lettering(pen, camera);
  pen.clearRect(0, 0, camera.width, camera.height);
  pen.lineJoin = "round";
  grid(pen, camera, labels);
  for (const pin of pins) labels.beside(pin.label, camera.toScreen(pin.position), 8, PIN);
  for (const each of sheet.places) place(pen, camera, each, labels);
  sheet.tracks.forEach((each, n) => track(pen, camera, each, ROBOTS[n % ROBOTS.length], labels));
  const widest = Math.max(2.5, Math.min(7, sheet.cell * camera.scale * 0.4));
  for (const { x, y, count, label, status } of sheet.marks) {
    const [at, colour] = [camera.toScreen([x, y]), status === "missing" ? MISSING : INK];
    const radius = Math.min(widest, 3.5 + Math.log10(count));
    disc(pen, at, radius, pins.length ? `${colour}66` : `${colour}bb`);
    labels.beside(clipped(label, 24) + (count > 1 ? ` +${count - 1}` : ""), at, radius, pins.length && colour === INK ? FAINT : colour);
  }
  for (const pin of pins) disc(pen, camera.toScreen(pin.position), 8, "white");
  for (const pin of pins) disc(pen, camera.toScreen(pin.position), 6, PIN);
  labels.write();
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
  const rule = (...ends) => line(pen, ends.map(camera.toScreen), "#e5e9ee", 1);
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
  if (polygon) {
    line(pen, polygon.map(camera.toScreen), "transparent", 1);
    Object.assign(pen, { fillStyle: "#64748b1c" }).fill();
  } else {
    disc(pen, camera.toScreen(centre), radius * camera.scale, "#64748b1c");
  }
  const [xs, ys] = [0, 1].map((axis) => polygon?.map((corner) => corner[axis]) ?? [centre[axis] + axis * radius]);
  const [u, v] = camera.toScreen([(Math.min(...xs) + Math.max(...xs)) / 2, Math.max(...ys)]);
  labels.around(name.toUpperCase() + (floor == null ? "" : ` (z = ${floor})`), [u, v - 10], FAINT);
}

function track(pen, camera, { robot, lines, pose: [x, y, yaw] }, colour, labels) {
  for (const points of lines) line(pen, points.map(camera.toScreen), `${colour}99`, 1.5);
  const [u, v] = camera.toScreen([x, y]);
  const corner = (turn) => [u + 10 * Math.cos(yaw + turn), v - 10 * Math.sin(yaw + turn)];
  line(pen, [0, 2.5, -2.5, 0].map(corner), "white", 3);
  Object.assign(pen, { fillStyle: colour }).fill();
  labels.beside(robot, [u, v], 10, colour);
}
