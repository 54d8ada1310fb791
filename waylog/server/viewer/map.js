// The map: it repaints what it has at once, and then fetches the detail for where it has been moved to.

import { get, promptly, sparingly } from "./api.js";
import { Camera } from "./camera.js";
import { counted } from "./format.js";
import { paint } from "./paint.js";
import { amend, go, here } from "./route.js";

const REACH = 14;
const canvas = document.querySelector("canvas");
const caption = document.querySelector("#shown");
const camera = new Camera();
let sheet = { extent: null, cell: 1, marks: [], tracks: [], places: [] };
let pins = [];
let fitting = true; // Until someone moves it, the map keeps everything in view.
let fitted = false;
let [asked, answered] = [0, 0];

/** Moving draws on the server's last reading of the memory. Only a change has it read again. */
export const moved = promptly(() => load(true));
export const keepUp = sparingly(() => load(false));

async function load(cached) {
  if (!canvas.clientWidth) return;
  const [{ at }, turn] = [here(), ++asked];
  try {
    const latest = await get("viewer/map", { at, cached, ...(!fitting && camera.box) });
    if (turn < asked && !cached) return void moved(); // It is of where the map was.
    if (turn < answered) return;
    [sheet, answered] = [latest, turn];
  } catch (error) {
    caption.textContent = error.message;
    return;
  }
  // In the past the view holds still, so that the slider shows the map growing.
  if (fitting && sheet.extent && (!at || !fitted)) {
    camera.fit(sheet.extent);
    fitted = true;
  }
  const look = fitting ? undefined : written();
  if (look !== here().look) amend({ look });
  const count = sheet.marks.reduce((sum, mark) => sum + mark.count, 0);
  caption.textContent = `${counted(count, "object")} in view`;
  draw();
}

/** With `reveal`, the map moves if the first pin is out of view. */
export function setPins(latest, reveal) {
  pins = latest;
  if (reveal && !fitting && pins.length && !camera.shows(pins[0].position)) {
    steer(() => camera.move(...pins[0].position.slice(0, 2)));
  }
  draw();
}

export function lookAt(look) {
  const numbers = look?.split(",").map(Number);
  if (numbers?.length === 3 && numbers.every(Number.isFinite)) steer(() => camera.move(...numbers));
}

const written = () => [camera.x.toFixed(3), camera.y.toFixed(3), camera.scale.toPrecision(4)].join();
const draw = () => paint(canvas.getContext("2d"), camera, sheet, pins);

function steer(move) {
  move();
  fitting = false;
  draw();
  moved();
}

/** An object that a search has pinned comes before the mark that it shares with others. */
function markAt([u, v]) {
  const away = ({ x, y }) => Math.hypot(camera.toScreen([x, y])[0] - u, camera.toScreen([x, y])[1] - v);
  const nearest = (marks) => marks.filter((mark) => away(mark) < REACH).sort((a, b) => away(a) - away(b))[0];
  const pinned = pins.filter(({ id }) => id && id !== here().id).map(({ id, position: [x, y] }) => ({ id, x, y, count: 1 }));
  return nearest(pinned) ?? nearest(sheet.marks);
}

function press(key) {
  const pan = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[key];
  const zoom = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[key];
  if (pan) steer(() => camera.pan(...pan));
  else if (zoom) steer(() => camera.zoom(zoom));
  else if (key === "Enter") go({ view: "near", x: camera.x.toFixed(2), y: camera.y.toFixed(2) });
  else if (key === "0") {
    fitting = true;
    fitted = false;
    moved();
  } else return false;
  return true;
}

let grip = null;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  grip = { id: event.pointerId, x: event.clientX, y: event.clientY, dragged: false };
};
canvas.onpointermove = (event) => {
  canvas.style.cursor = !grip && markAt([event.offsetX, event.offsetY]) ? "pointer" : "";
  if (grip?.id !== event.pointerId) return;
  const [across, down] = [event.clientX - grip.x, event.clientY - grip.y];
  if (!grip.dragged && Math.hypot(across, down) < 4) return;
  grip = { ...grip, x: event.clientX, y: event.clientY, dragged: true };
  steer(() => camera.pan(across, down));
};
canvas.onpointerup = (event) => {
  const mark = grip?.dragged === false && markAt([event.offsetX, event.offsetY]);
  grip = null;
  if (mark) go(mark.count === 1 ? { view: "object", id: mark.id } : { view: "near", x: mark.x, y: mark.y });
};
canvas.onpointercancel = () => (grip = null);
canvas.onwheel = (event) => {
  event.preventDefault();
  steer(() => camera.zoom(Math.exp(-event.deltaY / 400), [event.offsetX, event.offsetY]));
};
canvas.onkeydown = (event) => {
  if (!(event.ctrlKey || event.metaKey || event.altKey) && press(event.key)) event.preventDefault();
};
for (const control of document.querySelectorAll(".zoom button")) control.onclick = () => press(control.dataset.key);

new ResizeObserver(() => {
  if (!canvas.clientWidth) return;
  [camera.width, camera.height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [camera.width * devicePixelRatio, camera.height * devicePixelRatio];
  canvas.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
  draw();
  keepUp(); // It did not while it was hidden.
}).observe(canvas);
