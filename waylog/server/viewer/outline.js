// Drawing a place: its corners are put on the map one by one, and then it is named.

import { post } from "./api.js";
import { confirmed } from "./dialog.js";
import { button, h, notify, once } from "./dom.js";
import { counted } from "./format.js";
import { useTool } from "./map.js";
import { paintOutline } from "./paint.js";
import { here } from "./route.js";

const [SAME_CORNER, FIRST_CORNER] = [4, 12]; // In pixels: a double click is one corner, and the first is easy to hit.
const canvas = document.querySelector("#map canvas");
let discard = null;

// The past cannot be edited, and a link or the Back button may lead there.
window.addEventListener("hashchange", () => here().at && discard?.());

/** Draw a new place on a floor, or with a `name` redraw that place. */
export function drawPlace({ name, floor }) {
  discard?.();
  const corners = [];
  const field = h("input", { name: "place", value: name ?? "", readOnly: Boolean(name), placeholder: "Its name", ariaLabel: "The place's name", maxLength: 200, autocomplete: "off" });
  const status = h("p", { role: "status" });
  const save = h("button", {}, "Save");
  const undo = button("Undo corner", takeBack);
  const keys = h("small", {}, "Keys: the arrows move the map under the cross, finely with Shift. Enter adds a corner, Backspace takes it back.");
  const bar = h("form", { id: "outline", ariaLabel: "Drawing a place", onsubmit: once(submit) }, status, keys, h("div", { className: "row" }, field, save, undo, button("Cancel", end)));

  function show(problem) {
    const next = corners.length < 3 ? "Click or tap each corner of the place." : name ? "Add more, or save it." : "Add more, or name it and save it.";
    status.textContent = problem ?? (corners.length ? `${counted(corners.length, "corner")}. ${next}` : next);
    status.className = problem ? "problem" : "";
    undo.ariaDisabled = !corners.length; // A disabled button would drop the focus.
    useTool({ choose, press, paint: (pen, camera, aim) => paintOutline(pen, camera, corners, aim) });
  }

  function choose(point, camera) {
    const pixelsTo = ([x, y]) => Math.hypot(x - point[0], y - point[1]) * camera.scale;
    if (corners.length >= 3 && pixelsTo(corners[0]) < FIRST_CORNER) return (name ? save : field).focus();
    if (corners.length && pixelsTo(corners.at(-1)) < SAME_CORNER) return;
    corners.push(point.map((metres) => +metres.toFixed(3)));
    show();
  }

  function press(key) {
    if (key === "Backspace") takeBack();
    return key === "Backspace";
  }

  function takeBack() {
    corners.pop();
    show();
  }

  async function submit() {
    const place = { name: name ?? field.value.trim(), polygon: corners, floor };
    if (flaw(corners)) return show(flaw(corners));
    if (!place.name) return field.focus(), show("Give the place a name.");
    const { taken } = await post("viewer/place", { ...place, replace: Boolean(name) });
    if (taken) {
      if (!(await confirmed(`There is already a place named “${taken}”. Replace it with this one?`, "Replace"))) return field.select();
      await post("viewer/place", { ...place, replace: true });
    }
    end();
    notify(`Saved the place “${place.name}”.`);
  }

  function escape({ key, target }) {
    if (key === "Escape" && !target.closest("dialog, #search") && bar.checkVisibility()) end();
  }

  function end() {
    document.removeEventListener("keydown", escape);
    bar.remove();
    discard = null;
    useTool(null);
    canvas.focus();
  }

  discard = end;
  document.addEventListener("keydown", escape);
  document.querySelector("#notice").replaceChildren(); // It would cover a part of the map.
  canvas.after(bar);
  canvas.focus();
  show();
}

/** Why the corners are not yet those of a place, if they are not. */
function flaw(corners) {
  if (corners.length < 3) return "A place needs at least three corners.";
  const turn = ([ax, ay], [bx, by], [x, y]) => Math.sign(+((bx - ax) * (y - ay) - (by - ay) * (x - ax)).toFixed(9));
  const parts = (side, [from, to]) => turn(...side, from) * turn(...side, to) < 0;
  const sides = corners.map((corner, n) => [corners.at(n - 1), corner]);
  if (corners.every((corner) => !turn(...sides[1], corner))) return "The corners are all on one line.";
  if (sides.some((a) => sides.some((b) => parts(a, b) && parts(b, a)))) return "Two sides cross. Undo corners until they do not.";
}
