// The time slider, and the field beside it in which a time is typed. The memory's end is the present, which follows what arrives.

import { secondsOf, typedTime } from "./clock.js";
import { hasDate, moment } from "./format.js";
import { amend, here } from "./route.js";

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const STEPS = [1, 5, 10, 30, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY];
/** What the zoomed slider covers, and its step. At an hour, a finger can stop on any minute. */
const ZOOMS = [
  { width: 30 * DAY, step: HOUR, name: "30 days" },
  { width: 7 * DAY, step: 15 * MINUTE, name: "7 days" },
  { width: DAY, step: 5 * MINUTE, name: "24 hours" },
  { width: 6 * HOUR, step: MINUTE, name: "6 hours" },
  { width: HOUR, step: MINUTE, name: "1 hour" },
  { width: 10 * MINUTE, step: 5, name: "10 minutes" },
  { width: MINUTE, step: 1, name: "1 minute" },
];

const $ = (selector) => document.querySelector(`footer ${selector}`);
const [slider, form, field, reading, now, closer, wider] = ["#time", "form", "#typed", "output", "#now", "#closer", "#wider"].map($);
let [first, last] = [0, 0];
let isHeard = false;
let at = null; // As in the address, which follows it after a moment.
let zoom = null;
let centre = null; // Of the zoomed slider. It stays put while the thumb moves.
let settling = null;
let isTyping = false;
let writtenFor; // The `at` whose text is in the field.

const shown = () => (at == null || isNaN(secondsOf(at)) ? last : secondsOf(at));
const zooms = () => [null, ...ZOOMS.filter(({ width }) => width * 1.2 < last - first)];

export function showTime(span) {
  [isHeard, [first, last]] = [Boolean(span), span ?? [0, 0]];
  if (settling) return;
  at = here().at ?? null;
  layOut();
}

/** Give the slider its range: all of the memory, or the zoom's width round the time that is shown. */
function layOut() {
  if (!zooms().includes(zoom)) zoom = null;
  const width = zoom?.width ?? last - first;
  const step = zoom?.step ?? STEPS.find((seconds) => width / seconds <= 2000) ?? DAY;
  if (at == null || centre == null || shown() < +slider.min || shown() > +slider.max) centre = shown();
  const from = Math.max(first, Math.min(centre - width / 2, last - width));
  const [min, max] = [step * Math.floor(from / step), step * Math.ceil((zoom ? from + width : last) / step)];
  Object.assign(slider, { min, max, step, disabled: first === last });
  slider.value = at == null ? max : shown();
  const ends = [moment(Math.max(min, first)), zoom?.name ?? "", max >= last ? "now" : moment(max)];
  [...$(".ends").children].forEach((label, n) => (label.textContent = first === last ? "" : ends[n]));
  // A disabled button would drop the focus.
  [wider.ariaDisabled, closer.ariaDisabled] = [!zoom, zoom === zooms().at(-1)];
  describe();
}

function describe() {
  const written = !isHeard && at == null ? "" : at != null && isNaN(secondsOf(at)) ? at : moment(shown());
  reading.value = at != null ? "As it was at" : isHeard ? "Now, last heard" : "Nothing heard yet";
  slider.ariaValueText = `${reading.value} ${written}`;
  field.hidden = !written;
  // While the present moves on, a new text would undo what someone has selected in order to type over it.
  if (at !== writtenFor || (!isTyping && document.activeElement !== field)) {
    [field.value, writtenFor, isTyping] = [written, at, false];
    field.setCustomValidity("");
  }
  now.disabled = at == null;
}

function zoomBy(levels) {
  const next = zooms()[zooms().indexOf(zoom) + levels];
  if (next === undefined) return;
  [zoom, centre] = [next, null];
  layOut();
}

/** Why a typed time cannot be shown, or "". */
function refusal(seconds) {
  if (isNaN(seconds)) return hasDate(shown()) ? `Type a time such as ${moment(last)}, or 14:30 for the same day.` : "Type seconds, such as 125, or minutes and seconds, such as 2:05.";
  return seconds < Math.floor(first) || seconds > Math.ceil(last) ? `The memory runs from ${moment(first)} to ${moment(last)}.` : "";
}

export function onTime(changed) {
  const choose = (seconds) => {
    at = seconds == null ? null : String(seconds);
    stopTyping();
    clearTimeout(settling);
    settling = setTimeout(() => {
      settling = null;
      amend({ at });
      layOut();
      changed();
    }, 60);
  };
  const stopTyping = () => {
    writtenFor = undefined;
    describe();
  };
  const takeTyped = () => {
    if (!isTyping) return;
    if (/^\s*(now)?\s*$/i.test(field.value)) return choose(null);
    const seconds = typedTime(field.value, shown());
    field.setCustomValidity(refusal(seconds));
    if (field.validity.valid) choose(seconds);
  };

  slider.oninput = () => choose(+slider.value >= last ? null : slider.value);
  slider.onchange = () => {
    // Let go at an end, the zoomed slider moves on.
    if ([slider.min, slider.max].includes(slider.value)) centre = null;
    layOut();
  };
  slider.onkeydown = ({ key, ctrlKey, metaKey }) => {
    const levels = { "+": 1, "=": 1, "-": -1 }[key];
    if (levels && !ctrlKey && !metaKey) zoomBy(levels);
  };
  let turned = 0; // A touchpad sends many small turns.
  slider.onwheel = (event) => {
    event.preventDefault();
    if (Math.abs((turned += event.deltaY)) < 100) return;
    zoomBy(-Math.sign(turned));
    turned = 0;
  };
  closer.onclick = () => zoomBy(1);
  wider.onclick = () => zoomBy(-1);
  now.onclick = () => choose(null);

  field.oninput = () => {
    isTyping = true;
    field.setCustomValidity("");
  };
  field.onkeydown = ({ key }) => {
    if (key === "Escape") stopTyping();
  };
  field.onblur = () => {
    takeTyped(); // A text that is no time yet stays, and is marked.
    describe();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    takeTyped();
    field.reportValidity();
  };
}
