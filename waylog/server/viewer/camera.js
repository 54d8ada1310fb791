// Which part of the map is on the screen. `scale` is pixels to the metre, and y is up.

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Camera {
  x = 0;
  y = 0;
  scale = 30;
  width = 1;
  height = 1;

  toScreen = ([x, y]) => [this.width / 2 + (x - this.x) * this.scale, this.height / 2 - (y - this.y) * this.scale];
  toWorld = ([u, v]) => [this.x + (u - this.width / 2) / this.scale, this.y - (v - this.height / 2) / this.scale];

  get box() {
    const [[left, top], [right, bottom]] = [[0, 0], [this.width, this.height]].map(this.toWorld);
    return { left, bottom, right, top };
  }

  shows(point) {
    const [u, v] = this.toScreen(point);
    return u > 20 && v > 20 && u < this.width - 20 && v < this.height - 20;
  }

  move(x, y, scale = this.scale) {
    Object.assign(this, { x: clamp(x, -1e9, 1e9), y: clamp(y, -1e9, 1e9), scale: clamp(scale, 1e-6, 2000) });
  }

  pan(across, down) {
    this.move(this.x - across / this.scale, this.y + down / this.scale);
  }

  zoom(factor, about = [this.width / 2, this.height / 2]) {
    const fixed = this.toWorld(about);
    this.move(this.x, this.y, this.scale * factor);
    const [u, v] = this.toScreen(fixed);
    this.pan(about[0] - u, about[1] - v);
  }

  fit([left, bottom, right, top]) {
    const scale = 0.84 * Math.min(this.width / Math.max(right - left, 4), this.height / Math.max(top - bottom, 4));
    this.move((left + right) / 2, (bottom + top) / 2, scale);
  }
}
