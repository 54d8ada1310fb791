// The objects that most need a look.

import { get } from "./api.js";
import { aside, h, paragraph } from "./dom.js";
import { objectLink } from "./route.js";

export async function review({ at }) {
  const { review } = await get("review", { at, limit: 30 });
  const doubt = ({ object, reason }) => h("p", { className: "doubt" }, objectLink(object), h("br"), aside(reason));
  const list = review.length ? review.map(doubt) : paragraph("No object is in doubt.");
  return { content: [h("h2", {}, "Most in need of a look"), list], pins: review.map(({ object }) => object) };
}
