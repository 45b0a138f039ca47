/**
 * Moving shapes and their handles. A shape is edited in pixels and stored in the data's units.
 * The server decides which points lie inside a shape.
 */

const DEGREES = 180 / Math.PI;

export const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
export const halfway = (a, b) => plus(a, b).map((sum) => sum / 2);
export const distance = (a, b) => Math.hypot(...minus(a, b));

function semiAxes({ radii, angle }) {
  const [cos, sin] = [Math.cos(angle / DEGREES), Math.sin(angle / DEGREES)];
  return [
    [radii[0] * cos, radii[0] * sin],
    [-radii[1] * sin, radii[1] * cos],
  ];
}

/** An ellipse stretched along x and y is an ellipse with other radii and another angle. */
function stretched(ellipse, [byX, byY]) {
  const [[a, c], [b, d]] = semiAxes(ellipse).map(([x, y]) => [x * byX, y * byY]);
  const [xx, xy, yy] = [a * a + b * b, a * c + b * d, c * c + d * d];
  const major = Math.sqrt((xx + yy) / 2 + Math.hypot((xx - yy) / 2, xy));
  const angle = (Math.atan2(2 * xy, xx - yy) / 2) * DEGREES;
  return { radii: [major, Math.abs(a * d - b * c) / major], angle };
}

function mapped(shape, place, scale) {
  return shape.kind === "ellipse"
    ? { ...shape, center: place(shape.center), ...stretched(shape, scale) }
    : { ...shape, points: shape.points.map(place) };
}

/** Exchange the two columns. That mirrors the plane, so a line must turn round to keep its side. */
function transposed(shape) {
  const swap = (pair) => pair.toReversed();
  const features = swap(shape.features);
  return shape.kind === "ellipse"
    ? { ...shape, features, center: swap(shape.center), angle: 90 - shape.angle }
    : { ...shape, features, points: shape.points.map(swap).reverse() };
}

/** Return the shape in pixels, or null if it is drawn on other columns than `axes`. */
export function onScreen(shape, axes, viewport) {
  if (!shape.features.every((name) => axes.includes(name))) return null;
  const upright = shape.features[0] === axes[0] ? shape : transposed(shape);
  return mapped(upright, (point) => viewport.toScreen(point), viewport.scale);
}

export function inData(shape, viewport) {
  const scale = viewport.scale.map((pixels) => 1 / pixels);
  return mapped(shape, (point) => viewport.toData(point), scale);
}

export function moved(shape, offset) {
  return mapped(shape, (point) => plus(point, offset), [1, 1]);
}

export function handles(shape) {
  if (shape.kind !== "ellipse") return shape.points;
  return semiAxes(shape).map((axis) => plus(shape.center, axis));
}

/** Put a handle at `point`. An ellipse's handle sets one radius and the angle. */
export function withHandle(shape, handle, point) {
  if (shape.kind !== "ellipse") return { ...shape, points: shape.points.with(handle, point) };
  const [x, y] = minus(point, shape.center);
  const radii = shape.radii.with(handle, Math.max(Math.hypot(x, y), 2));
  return { ...shape, radii, angle: Math.atan2(y, x) * DEGREES - 90 * handle };
}

export function midpoints({ points }) {
  return points.map((point, i) => halfway(point, points[(i + 1) % points.length]));
}

/** The geometry of a new shape that is dragged from `from` to `to`. */
export function spanning(kind, from, to) {
  if (kind === "line") return { points: [from, to] };
  if (kind === "polygon") return { points: [from, [to[0], from[1]], to, [from[0], to[1]]] };
  const radii = minus(to, from).map((length) => Math.max(Math.abs(length) / 2, 2));
  return { center: halfway(from, to), radii, angle: 0 };
}
