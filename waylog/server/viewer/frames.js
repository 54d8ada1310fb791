// A camera's frame. It is fetched, since an img cannot send a token, and only once it is on the page.

import { request } from "./api.js";
import { aside, h } from "./dom.js";

class Frame extends HTMLElement {
  async connectedCallback() {
    if (this.isAskedFor) return;
    this.isAskedFor = true;
    try {
      const response = await request("frame", { topic: this.topic, offset: this.offset });
      const image = h("img", { alt: "The camera's frame", src: URL.createObjectURL(await response.blob()) });
      await image.decode().finally(() => URL.revokeObjectURL(image.src));
      this.append(image, this.box ? outline(this.box, image) : "");
    } catch (error) {
      this.append(aside(error.message));
    }
  }
}
customElements.define("camera-frame", Frame);

/** `box` is left, top, right and bottom in the frame's pixels. */
export const frame = (topic, offset, box) => h("camera-frame", { topic, offset, box, name: `frame ${topic} ${offset}` });

function outline([left, top, right, bottom], { naturalWidth: width, naturalHeight: height }) {
  const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  const element = h("span", { className: "box" });
  element.style.inset = shares.map((share) => `${100 * Math.max(0, share)}%`).join(" ");
  return element;
}
