// A camera's frame. It is fetched, since an img cannot send a token.

import { request } from "./api.js";
import { aside, h } from "./dom.js";

/** `box` is left, top, right and bottom in the frame's pixels. */
export function frame(topic, offset, box) {
  const figure = h("div", { className: "frame" });
  const image = h("img", { alt: "The camera's frame" });
  image.onload = () => {
    URL.revokeObjectURL(image.src);
    if (box) figure.append(outline(box, image));
  };
  request("frame", { topic, offset })
    .then(async (response) => figure.append(Object.assign(image, { src: URL.createObjectURL(await response.blob()) })))
    .catch((error) => figure.append(aside(error.message)));
  return figure;
}

function outline([left, top, right, bottom], { naturalWidth: width, naturalHeight: height }) {
  const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  const element = h("span", { className: "box" });
  element.style.inset = shares.map((share) => `${100 * Math.max(0, share)}%`).join(" ");
  return element;
}
