// A camera that orbits a target with z up, or looks straight down on it without perspective.
const plus = (a, b, times = 1) => a.map((value, n) => value + times * b[n]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const FOCAL = 2.2;

class Camera {
  constructor(canvas) {
    Object.assign(this, { canvas, target: [0, 0, 0], distance: 1, yaw: 0.45, pitch: 0.9, isTop: false });
  }

  // Right, up and forward.
  get axes() {
    const [yaw, pitch] = this.isTop ? [0, Math.PI / 2] : [this.yaw, this.pitch];
    const [c, s, level, down] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
    return [[c, s, 0], [-s * down, c * down, level], [-s * level, c * level, -down]];
  }

  get eye() {
    return plus(this.target, this.axes[2], -this.distance);
  }

  // A place's pixel, and the metres that a pixel spans there, which are negative behind the camera.
  project(xyz) {
    const offset = plus(xyz, this.eye, -1), [x, y, depth] = this.axes.map((axis) => dot(axis, offset));
    const { clientWidth, clientHeight } = this.canvas, pixel = (2 * (this.isTop ? this.distance : depth)) / FOCAL / clientHeight;
    return { x: clientWidth / 2 + x / pixel, y: clientHeight / 2 - y / pixel, pixel };
  }

  fit([low, high]) {
    this.target = plus(low, plus(high, low, -1), 0.5);
    const corners = [0, 1, 2, 3, 4, 5, 6, 7].map((n) => plus([0, 1, 2].map((a) => ((n >> a) & 1 ? high : low)[a]), this.target, -1));
    const [right, up, forward] = this.axes, aspect = this.canvas.clientWidth / this.canvas.clientHeight;
    const needed = (c) => FOCAL * Math.max(Math.abs(dot(c, right)) / aspect, Math.abs(dot(c, up))) - (this.isTop ? 0 : dot(c, forward));
    this.distance = Math.max(...corners.map(needed), 1e-3) * (this.isTop ? 1.05 : 1);
  }

  // Goes on looking the same way, but turns about a place as far away as this one.
  focus(xyz) {
    const depth = dot(plus(xyz, this.eye, -1), this.axes[2]);
    if (this.isTop) this.target = [...this.target.slice(0, 2), xyz[2]];
    else if (depth > 0) [this.target, this.distance] = [plus(this.eye, this.axes[2], depth), depth];
  }

  orbit(dx, dy) {
    this.yaw -= dx / 180;
    this.pitch = Math.min(Math.max(this.pitch + dy / 180, -1.55), 1.55);
  }

  pan(dx, dy) {
    const [right, up] = this.axes, { pixel } = this.project(this.target);
    this.target = plus(plus(this.target, right, -dx * pixel), up, dy * pixel);
  }

  // What is under the pixel stays there.
  zoom(factor, x, y) {
    const { clientWidth, clientHeight } = this.canvas;
    this.pan((factor - 1) * (x - clientWidth / 2), (factor - 1) * (y - clientHeight / 2));
    this.distance *= factor;
  }

  // `reach` is the furthest that any point lies from the target.
  uniforms(reach) {
    const { width, height } = this.canvas;
    return {
      turn: this.axes.flat(),
      eye: this.eye,
      lens: [(FOCAL * height) / width, FOCAL],
      depths: [this.isTop ? this.distance - reach : this.distance / 100, this.distance + reach],
      flatDepth: this.isTop ? this.distance : 0,
      pixel: 2 / FOCAL / height,
    };
  }
}
