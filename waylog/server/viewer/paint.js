// Drawing a sheet of the map, and the pins that the panel has put on it.

import { clipped } from "./format.js";

const [INK, FAINT, GROUND, MISSING, PIN] = ["#1f2933", "#5f6b7a", "#f6f8fa", "#c2410c", "#db2777"];
const ROBOTS = ["#5b8def", "#2aa198", "#9b6ddf", "#b58900"];
const MOST_LABELS = 60;

export function paint(pen, camera, sheet, pins) {
  const labels = [];
  pen.clearRect(0, 0, camera.width, camera.height);
  pen.lineJoin = "round";
  grid(pen, camera, labels);
  for (const pin of pins) labels.push([pin.label, camera.toScreen(pin.position), PIN, 12]);
  for (const each of sheet.places) place(pen, camera, each, labels);
  sheet.tracks.forEach((each, n) => track(pen, camera, each, ROBOTS[n % ROBOTS.length], labels));
  const widest = Math.max(2.5, Math.min(8, sheet.cell * camera.scale * 0.3));
  for (const { x, y, count, label, status } of sheet.marks) {
    const [at, colour] = [camera.toScreen([x, y]), status === "missing" ? MISSING : INK];
    disc(pen, at, Math.min(widest, 3.5 + Math.log(count)), pins.length ? `${colour}66` : `${colour}cc`);
    labels.push([clipped(label, 24) + (count > 1 ? ` +${count - 1}` : ""), at, colour, 9]);
  }
  for (const pin of pins) {
    disc(pen, camera.toScreen(pin.position), 8, "white");
    disc(pen, camera.toScreen(pin.position), 6, PIN);
  }
  write(pen, labels);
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
    labels.push([metres(x), [camera.toScreen([x, 0])[0], 10], FAINT, 3, true]);
  }
  for (let y = Math.ceil(bottom / step) * step; y < top; y += step) {
    rule([left, y], [right, y]);
    labels.push([metres(y), [0, camera.toScreen([0, y])[1] - 8], FAINT, 4, true]);
  }
}

function place(pen, camera, { name, centre, radius, polygon }, labels) {
  if (polygon) {
    line(pen, polygon.map(camera.toScreen), "transparent", 1);
    Object.assign(pen, { fillStyle: "#64748b1c" }).fill();
  } else {
    disc(pen, camera.toScreen(centre), radius * camera.scale, "#64748b1c");
  }
  const [u, v] = camera.toScreen(polygon?.reduce((a, b) => (a[1] >= b[1] ? a : b)) ?? [centre[0], centre[1] + radius]);
  labels.push([name.toUpperCase(), [u, v - 9], FAINT, -4 * Math.min(name.length, 24)]);
}

function track(pen, camera, { robot, lines, pose: [x, y, yaw] }, colour, labels) {
  for (const points of lines) line(pen, points.map(camera.toScreen), colour, 1.5);
  const [u, v] = camera.toScreen([x, y]);
  const corner = (turn) => [u + 10 * Math.cos(yaw + turn), v - 10 * Math.sin(yaw + turn)];
  line(pen, [0, 2.5, -2.5, 0].map(corner), "white", 3);
  Object.assign(pen, { fillStyle: colour }).fill();
  labels.push([robot, [u, v + 18], colour, -14]);
}

/** The first to claim a spot has it. */
function write(pen, labels) {
  const taken = [];
  let written = 0;
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", strokeStyle: GROUND, lineWidth: 3 });
  for (const [whole, [u, v], colour, gap, isScale] of labels) {
    const text = clipped(whole, 32);
    const [left, right] = [u + gap, u + gap + pen.measureText(text).width];
    if (taken.some(([a, b, y]) => left < b + 8 && a < right + 8 && Math.abs(y - v) < 16)) continue;
    taken.push([left, right, v]);
    pen.strokeText(text, left, v);
    Object.assign(pen, { fillStyle: colour }).fillText(text, left, v);
    if (!isScale && ++written === MOST_LABELS) return;
  }
}
