// The map: it repaints what it has at once, and then fetches the detail for where it has been moved to.

import { get, mayPass, promptly, sparingly } from "./api.js";
import { Camera } from "./camera.js";
import { chosenFloor, loadPlan, revealFloor, withPlan } from "./floorplan.js";
import { counted } from "./format.js";
import { onGestures } from "./gestures.js";
import { paint } from "./paint.js";
import { amend, go, here } from "./route.js";

const REACH = 14;
const RETRY_MILLISECONDS = 3000;
const canvas = document.querySelector("canvas");
const caption = document.querySelector("#shown");
const camera = new Camera();
let sheet = { extent: null, cell: 1, marks: [], tracks: [], places: [] };
let pins = [];
let tool = null;
let aim = null; // Where the mouse is. Without one, keys aim at the middle.
let fitting = true; // Until someone moves it, the map keeps everything in view.
let fitted = false;
let [asked, answered] = [0, 0];
let retry;

/** Moving draws on the server's last reading of the memory. Only a change has it read again. */
export const moved = promptly(() => load(true));
export const keepUp = sparingly(() => load(false));

async function load(cached) {
  if (!canvas.clientWidth) return;
  const [{ at, all }, turn] = [here(), ++asked];
  try {
    await loadPlan(cached);
    const latest = await get("viewer/map", { at, all, cached, floor: chosenFloor(), ...(!fitting && camera.box) });
    if (turn < asked && !cached) return void moved(); // It is of where the map was.
    if (turn < answered) return;
    [sheet, answered] = [latest, turn];
  } catch (error) {
    caption.textContent = error.message;
    clearTimeout(retry);
    if (mayPass(error)) retry = setTimeout(keepUp, RETRY_MILLISECONDS);
    return;
  }
  // In the past the view holds still, so that the slider shows the map growing.
  const extent = withPlan(sheet.extent);
  if (fitting && extent && (!at || !fitted)) {
    camera.fit(extent);
    fitted = true;
    fitting = !tool;
  }
  noteLook();
  const count = sheet.marks.reduce((sum, mark) => sum + mark.count, 0);
  caption.textContent = `${counted(count, "object")} in view`;
  draw();
}

/** With `reveal`, the map moves if the first pin is out of view. */
export function setPins(latest, reveal) {
  pins = latest;
  if (reveal) revealFloor(pins);
  if (reveal && !fitting && pins.length && !camera.shows(pins[0].position)) {
    steer(() => camera.move(...pins[0].position.slice(0, 2)));
  }
  draw();
}

export function lookAt(written) {
  const numbers = written?.split(",").map(Number);
  if (numbers?.length === 3 && numbers.every(Number.isFinite)) steer(() => camera.move(...numbers));
}

export const bringIntoView = (bounds) => steer(() => camera.fit(bounds));

/** A tool gets the points that are chosen, and keys, and paints over the map, which holds still for it. Null puts it away. */
export function useTool(latest) {
  const isNew = !tool;
  tool = latest;
  if (isNew) steer(() => {});
  else draw();
}

const look = () => (fitting ? undefined : [camera.x.toFixed(3), camera.y.toFixed(3), camera.scale.toPrecision(4)].join());

/** After 200 changes of the address in 10 s, which a long drag would make, a browser stops following links. */
const noteLook = sparingly(async () => look() === here().look || amend({ look: look() }));

function draw() {
  paint(canvas.getContext("2d"), camera, sheet, pins);
  tool?.paint(canvas.getContext("2d"), camera, aim);
}

function steer(move) {
  move();
  fitting = false;
  draw();
  moved();
}

/** An object that a search has pinned comes before the mark that it shares with others, and marks before extents. */
function markAt([u, v]) {
  const away = ({ x, y }) => Math.hypot(camera.toScreen([x, y])[0] - u, camera.toScreen([x, y])[1] - v);
  const nearest = (marks) => marks.filter((mark) => away(mark) < REACH).sort((a, b) => away(a) - away(b))[0];
  const pinned = pins.filter(({ id }) => id && id !== here().id).map(({ id, position: [x, y] }) => ({ id, x, y, count: 1 }));
  const [x, y] = camera.toWorld([u, v]);
  const covers = (mark) => mark.extent && Math.abs(x - mark.x) < mark.extent[0] / 2 && Math.abs(y - mark.y) < mark.extent[1] / 2;
  const area = ({ extent }) => extent[0] * extent[1];
  const [smallest] = sheet.marks.filter(covers).sort((a, b) => area(a) - area(b));
  return nearest(pinned) ?? nearest(sheet.marks) ?? (smallest && { ...smallest, count: 1 });
}

function press(key, isFine) {
  const step = isFine ? 8 : 80;
  const pan = { ArrowLeft: [step, 0], ArrowRight: [-step, 0], ArrowUp: [0, step], ArrowDown: [0, -step] }[key];
  const zoom = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[key];
  if (pan) steer(() => camera.pan(...pan));
  else if (zoom) steer(() => camera.zoom(zoom));
  else if (tool && (key === "Enter" || key === " ")) tool.choose([camera.x, camera.y], camera);
  else if (key === "Enter") go({ view: "near", x: camera.x.toFixed(2), y: camera.y.toFixed(2) });
  else if (key === "0") {
    fitting = true;
    fitted = false;
    moved();
  } else return tool?.press(key);
  return true;
}

onGestures(canvas, {
  tap(spot) {
    if (tool) return tool.choose(camera.toWorld(spot), camera);
    const mark = markAt(spot);
    if (mark) go(mark.count === 1 ? { view: "object", id: mark.id } : { view: "near", x: mark.x, y: mark.y });
  },
  hover(spot) {
    aim = spot;
    canvas.style.cursor = tool ? "crosshair" : spot && markAt(spot) ? "pointer" : "";
    if (tool) draw();
  },
  move(from, to, factor) {
    aim = null;
    steer(() => {
      camera.zoom(factor, from);
      camera.pan(to[0] - from[0], to[1] - from[1]);
    });
  },
});
canvas.onkeydown = (event) => {
  aim = null;
  if (!(event.ctrlKey || event.metaKey || event.altKey) && press(event.key, event.shiftKey)) event.preventDefault();
};
for (const control of document.querySelectorAll(".zoom [data-key]")) control.onclick = () => press(control.dataset.key);
document.querySelector("#places").onclick = () => go({ view: "places", look: look() });

new ResizeObserver(() => {
  if (!canvas.clientWidth) return;
  [camera.width, camera.height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [camera.width * devicePixelRatio, camera.height * devicePixelRatio];
  canvas.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
  draw();
  keepUp(); // It did not while it was hidden.
}).observe(canvas);
