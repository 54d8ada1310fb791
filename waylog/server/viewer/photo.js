// Searching by a picture that is chosen, dropped or pasted. It lasts as long as the page, and is in no address.

import { request } from "./api.js";
import { aside, button, h, paragraph, section } from "./dom.js";
import { hiddenSwitch, objectTable } from "./lists.js";
import { go, here, redraw } from "./route.js";

const ROWS = 12;
const MOST_BYTES = 16 * 2 ** 20;

let chosen = null;
/** The search runs a model, so it is not repeated whenever the memory changes. */
let searched = null;

const chooser = h("input", { type: "file", accept: "image/*", hidden: true, onchange: () => use(chooser.files[0]) });
const choose = () => chooser.click();

export async function photo({ at, all }, { has_appearance }) {
  const { content, pins } = has_appearance ? await results(at, all) : { content: withoutAppearance() };
  return { content: [h("h2", {}, "Search by a picture"), content], pins };
}

const withoutAppearance = () => [
  h("p", { className: "answer" }, "This memory cannot be searched by a picture: it has not recorded how things look."),
  paragraph("That takes a camera’s frames, and an image model that runs as they arrive. You can still search by name."),
];

async function results(at, all) {
  if (!chosen) return { content: [paragraph("Choose a picture of one thing, drop it on this page, or paste it. Crop it to the thing first."), paragraph(button("Choose a picture", choose))] };
  const { file, src } = chosen;
  if (!searched || searched.at !== at) searched = { at, reply: find(file, at, all).catch((error) => ({ error })) };
  const { objects, similar, error } = await searched.reply;
  if (error?.status === 401) {
    searched = null;
    throw error;
  }
  const controls = h("div", { className: "row" }, button("Choose another", choose), button("Search again", redraw));
  const asked = h("div", { className: "pictured photo" }, !error && h("img", { src, alt: "Your picture" }), h("div", {}, aside(file.name), controls));
  if (error) return { content: [asked, h("p", { className: "answer" }, error.message)] };
  const content = [
    asked,
    objects.length ? objectTable(objects) : paragraph(similar.length ? "Nothing is sure to be it." : "Nothing looks like it."),
    section(objects.length ? "Less alike" : "Most alike", similar, objectTable),
    hiddenSwitch(),
  ];
  return { content, pins: objects.length ? objects : similar };
}

async function find(file, at, all) {
  if (file.size > MOST_BYTES) throw new Error("The picture is larger than 16 MiB. Crop it, or make it smaller.");
  const options = { method: "POST", body: file, headers: { "Content-Type": "application/octet-stream" } };
  return (await request("find", { at, all, limit: ROWS }, options)).json();
}

function use(file) {
  if (!file) return;
  URL.revokeObjectURL(chosen?.src);
  chosen = { file, src: URL.createObjectURL(file) };
  chooser.value = ""; // So that the same file can be chosen again.
  if (here().view === "photo") redraw();
  else go({ view: "photo" });
}

/** A dropped file would otherwise replace the page. A text that is dropped or pasted is left alone. */
function receive(event) {
  const data = event.clipboardData ?? event.dataTransfer;
  if (!data?.types.includes("Files") || (event.type === "paste" && data.types.includes("text/plain") && event.target.matches?.("input"))) return;
  event.preventDefault();
  use(data.files[0]);
}

for (const type of ["paste", "dragover", "drop"]) document.addEventListener(type, receive);
window.addEventListener("hashchange", () => (searched = null));
document.querySelector("#search").append(Object.assign(button("By picture", () => go({ view: "photo" })), { title: "Search by a picture" }), chooser);
