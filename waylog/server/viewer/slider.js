// The time slider. Its right end is the present, which follows what arrives.

import { moment } from "./format.js";
import { amend, here } from "./route.js";

const [slider, reading, now] = ["#time", "output", "#now"].map((name) => document.querySelector(name));
let span = null;
let settling = null;

export function showTime(latest = span) {
  span = latest;
  if (settling) return;
  const [first, last] = span ?? [0, 0];
  const step = Math.max(1, Math.round((last - first) / 2000));
  const min = Math.floor(first);
  Object.assign(slider, { min, step, max: min + step * Math.ceil((last - min) / step), disabled: first === last });
  slider.value = here().at ?? slider.max;
  describe(here().at);
}

function describe(at) {
  const present = span ? `Now, last heard ${moment(span[1])}` : "Nothing heard yet";
  reading.value = slider.ariaValueText = at == null ? present : `As it was at ${isNaN(at) ? at : moment(+at)}`;
  now.disabled = at == null;
}

export function onTime(changed) {
  const choose = (at) => {
    describe(at);
    clearTimeout(settling);
    settling = setTimeout(() => {
      settling = null;
      amend({ at });
      changed();
    }, 60);
  };
  slider.oninput = () => choose(slider.value === slider.max ? null : slider.value);
  now.onclick = () => choose(null);
}
