// The map's texts. Each takes the first of its spots that is free, and is left out if none is.

import { clipped } from "./format.js";

const [HEIGHT, MOST_NAMES, MOST_TRIED] = [15, 50, 300];
const SIDES = [[1, 0], [1, -1], [1, 1], [-1, 0], [0, -1], [0, 1], [-1, -1], [-1, 1]];

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const boxOf = ({ offsetLeft: left, offsetTop: top, offsetWidth, offsetHeight }) => ({ left, top, right: left + offsetWidth, bottom: top + offsetHeight });

export class Lettering {
  #fixed = [];
  #named = [];
  #taken = [];
  #covered;

  constructor(pen, screen) {
    Object.assign(this, { pen, screen });
    this.#covered = [...pen.canvas.parentElement.children].filter((control) => control !== pen.canvas).map(boxOf);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  }

  from(text, start, colour) {
    this.#fixed.push({ text, colour, spots: [start] });
  }

  /** Centred on the first of the points where it hides no mark, or else over a mark. */
  around(whole, points, colour) {
    const text = clipped(whole, 32);
    this.#fixed.push({ text, colour, spots: points.map(([u, v]) => [u - this.pen.measureText(text).width / 2, v]) });
  }

  beside(text, at, radius, colour) {
    this.#named.push({ text: clipped(text, 32), at, radius, colour });
  }

  write() {
    const marks = this.#named.map(({ at: [u, v], radius }) => ({ left: u - radius, right: u + radius, top: v - radius, bottom: v + radius }));
    for (const each of this.#fixed) this.#claim(each, each.spots, marks) || this.#claim(each, each.spots, []);
    const tried = this.#named.slice(0, MOST_TRIED).filter(({ text }) => text);
    const unplaced = tried.filter((each) => !this.#claim(each, this.#spots(each), marks));
    // Where marks are everywhere, a few names over them say more than none.
    if (unplaced.length === tried.length || marks.length > MOST_TRIED) {
      for (const each of unplaced.slice(0, 20)) this.#claim(each, this.#spots(each), []);
    }
  }

  #spots({ text, at: [u, v], radius }) {
    const { width } = this.pen.measureText(text);
    return SIDES.map(([across, down]) => [u - width / 2 + across * (width / 2 + radius + 5), v + down * (radius + 11)]);
  }

  #claim({ text, colour }, spots, marks) {
    if (this.#taken.length >= this.#fixed.length + MOST_NAMES) return false;
    const { width } = this.pen.measureText(text);
    const box = spots
      .map(([u, v]) => ({ left: u - 3, right: u + width + 3, top: v - HEIGHT / 2, bottom: v + HEIGHT / 2 }))
      .filter(({ left, right, top, bottom }) => left >= 0 && top >= 0 && right <= this.screen.width && bottom <= this.screen.height)
      .find((spot) => ![this.#taken, this.#covered, marks].some((others) => others.some((other) => overlap(spot, other))));
    if (!box) return false;
    this.#taken.push(box);
    this.pen.beginPath();
    this.pen.roundRect(box.left, box.top, width + 6, HEIGHT, 4);
    Object.assign(this.pen, { fillStyle: "#f6f8fae6" }).fill();
    Object.assign(this.pen, { fillStyle: colour }).fillText(text, box.left + 3, box.top + HEIGHT / 2 + 0.5);
    return true;
  }
}
