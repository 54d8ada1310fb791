// What a mouse or fingers do on an element, told as taps, drags and pinches in its own pixels.

const SLOP = { mouse: 4, pen: 8, touch: 10 }; // How far a tap may slip.

const apart = ([ax, ay], [bx, by]) => Math.hypot(ax - bx, ay - by);
const middle = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
const spread = (points) => points.reduce((sum, point) => sum + apart(point, middle(points)), 0);

/** `move(from, to, factor)` asks that what was at `from` be at `to`, and so many times larger. */
export function onGestures(element, { tap, hover, move }) {
  const held = new Map();
  let isTap = false; // Once it has moved or had a second finger, it is no tap until all have let go.
  const spot = (event) => [event.offsetX, event.offsetY];

  element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    held.set(event.pointerId, spot(event));
    isTap = held.size === 1;
  };
  element.onpointermove = (event) => {
    if (!held.has(event.pointerId)) return hover(spot(event));
    if (isTap && apart(held.get(event.pointerId), spot(event)) < (SLOP[event.pointerType] ?? SLOP.mouse)) return;
    isTap = false;
    const before = [...held.values()];
    const after = [...held.set(event.pointerId, spot(event)).values()];
    move(middle(before), middle(after), spread(before) && spread(after) ? spread(after) / spread(before) : 1);
  };
  element.onpointerup = (event) => {
    if (held.delete(event.pointerId) && isTap) tap(spot(event));
  };
  element.onpointercancel = (event) => held.delete(event.pointerId);
  element.onpointerleave = () => hover(null);
  element.onwheel = (event) => {
    event.preventDefault();
    move(spot(event), spot(event), Math.exp(-event.deltaY / 400));
  };
}
