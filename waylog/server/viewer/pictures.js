// Pictures from the server. They are fetched, since an img cannot send a token: a few at once, and only while in sight.

import { mayPass, request } from "./api.js";
import { h } from "./dom.js";

const AT_ONCE = 3; // A browser opens six connections, and the stream and the view need theirs.
const MOST_KEPT = 500;
const RETRY_MILLISECONDS = 5000;

const kept = new Map(); // The longest unused comes first.
const coming = new Set();
const wanting = new Set();
let purge = null; // The last one that the page has heard of.
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) isIntersecting && target.isConnected ? wanting.add(target) : wanting.delete(target);
  fetchWanted();
});

/**
 * An element that shows the picture at `route` once it has come. `key` names the picture, which is fetched once for each key.
 * `draw` is given `{ src, width, height }`, `{ error }`, or `{}` if there is no such picture.
 */
export class Picture extends HTMLElement {
  connectedCallback() {
    if (kept.has(this.key)) this.show(kept.get(this.key));
    else watcher.observe(this);
  }

  disconnectedCallback() {
    watcher.unobserve(this);
    wanting.delete(this);
  }

  show(picture) {
    this.disconnectedCallback();
    if (kept.delete(this.key)) kept.set(this.key, picture);
    else setTimeout(() => this.isConnected && this.connectedCallback(), RETRY_MILLISECONDS);
    this.classList.toggle("blank", !picture.src && !picture.error);
    this.replaceChildren(this.draw(picture) || "");
  }
}

export const image = ({ src, width, height }, alt) => h("img", { src, width, height, alt, draggable: false });

/** A new purge may have erased any picture, so all are dropped, and those in sight are asked for again. */
export function notePurge(latest) {
  if (latest === purge) return;
  purge = latest;
  for (const { src } of kept.values()) URL.revokeObjectURL(src);
  kept.clear();
  document.querySelector("dialog.enlarged")?.close();
  for (const element of document.querySelectorAll("object-crop, camera-frame")) {
    element.replaceChildren();
    element.connectedCallback();
  }
}

function fetchWanted() {
  for (const element of wanting) {
    if (kept.has(element.key)) element.show(kept.get(element.key));
    else if (coming.size < AT_ONCE && !coming.has(element.key)) fetchFor(element);
  }
}

async function fetchFor({ key, route }) {
  coming.add(key);
  const askedAfter = purge;
  const picture = await fetched(...route).catch((error) => ({ error }));
  coming.delete(key);
  if (askedAfter !== purge) return URL.revokeObjectURL(picture.src), fetchWanted();
  if (!picture.error || !mayPass(picture.error)) keep(key, picture);
  for (const element of wanting) if (element.key === key) element.show(picture);
  fetchWanted();
}

async function fetched(name, parameters) {
  const blob = await (await request(name, parameters, { cache: "no-store" })).blob(); // No purge reaches the browser's cache.
  if (!blob.size) return {};
  const decoded = h("img", { src: URL.createObjectURL(blob) });
  await decoded.decode();
  return { src: decoded.src, width: decoded.naturalWidth, height: decoded.naturalHeight };
}

function keep(key, picture) {
  kept.set(key, picture);
  if (kept.size <= MOST_KEPT) return;
  const [[oldest, { src }]] = kept;
  kept.delete(oldest);
  URL.revokeObjectURL(src);
}
