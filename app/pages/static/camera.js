// An orthographic camera. View coordinates are millimetres: x right, y up, z towards the viewer.

const [MIN_ZOOM, MAX_ZOOM] = [0.5, 12];
const MARGIN = 1.14;

// Matrices are 3 × 3, row by row.
const multiply = (a, b) =>
  a.map((_, i) => [0, 1, 2].reduce((sum, k) => sum + a[i - (i % 3) + k] * b[3 * k + (i % 3)], 0));
const aboutX = (t) => [1, 0, 0, 0, Math.cos(t), -Math.sin(t), 0, Math.sin(t), Math.cos(t)];
const aboutY = (t) => [Math.cos(t), 0, Math.sin(t), 0, 1, 0, -Math.sin(t), 0, Math.cos(t)];
const aboutZ = (t) => [Math.cos(t), -Math.sin(t), 0, Math.sin(t), Math.cos(t), 0, 0, 0, 1];
const radians = (degrees) => (degrees * Math.PI) / 180;

export class Camera {
  // Frames `points`. An upright face turns about its own vertical axis; anything else turns freely.
  constructor(points, upright) {
    const [low, high] = [[Infinity, Infinity, Infinity], [-Infinity, -Infinity, -Infinity]];
    points.forEach((value, i) => {
      low[i % 3] = Math.min(low[i % 3], value);
      high[i % 3] = Math.max(high[i % 3], value);
    });
    this.centre = low.map((value, k) => (value + high[k]) / 2);
    this.radius = (MARGIN * Math.max(...high.map((value, k) => value - low[k]))) / 2;
    this.upright = upright;
    this.look(0);
  }

  look(yawDegrees) {
    this.rotation = aboutY(radians(yawDegrees));
    this.shift = [0, 0];
    this.zoom = 1;
  }

  turn(rightDegrees, downDegrees) {
    const yaw = aboutY(radians(rightDegrees));
    const turned = this.upright ? multiply(this.rotation, yaw) : multiply(yaw, this.rotation);
    this.rotation = multiply(aboutX(radians(downDegrees)), turned);
  }

  roll(degrees) {
    this.rotation = multiply(aboutZ(radians(degrees)), this.rotation);
  }

  magnify(factor) {
    this.zoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, this.zoom * factor));
  }

  toView(x, y, z) {
    const [r, c] = [this.rotation, this.centre];
    const row = (i) => r[i] * (x - c[0]) + r[i + 1] * (y - c[1]) + r[i + 2] * (z - c[2]);
    return [row(0) + this.shift[0], row(3) + this.shift[1], row(6)];
  }

  // Returns the nearest point of a mesh under the view position (x, y), in the mesh's own frame, or null.
  pick({ points, triangles }, x, y) {
    const view = this.#viewOf(points);
    const area = (p, q) => (view[p] - x) * (view[q + 1] - y) - (view[p + 1] - y) * (view[q] - x);
    let [nearest, found] = [-Infinity, null];
    for (let t = 0; t < triangles.length; t += 3) {
      const a = 3 * triangles[t], b = 3 * triangles[t + 1], c = 3 * triangles[t + 2];
      const whole = area(b, c) + area(c, a) + area(a, b);
      const u = area(b, c) / whole, v = area(c, a) / whole, w = area(a, b) / whole;
      const depth = u * view[a + 2] + v * view[b + 2] + w * view[c + 2];
      if (!(u >= 0 && v >= 0 && w >= 0 && depth > nearest)) continue;
      nearest = depth;
      found = [0, 1, 2].map((k) => u * points[a + k] + v * points[b + k] + w * points[c + k]);
    }
    return found;
  }

  // A drag picks many times from one view.
  #viewOf(points) {
    const pose = `${this.rotation} ${this.shift}`;
    if (this.seen?.points !== points || this.seen.pose !== pose) {
      const view = new Float32Array(points.length);
      for (let i = 0; i < points.length; i += 3) view.set(this.toView(points[i], points[i + 1], points[i + 2]), i);
      this.seen = { points, pose, view };
    }
    return this.seen.view;
  }
}
