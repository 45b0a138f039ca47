/**
 * Moving shapes and their handles. A shape is edited in pixels and stored in its axes' units.
 * The server decides which rows lie inside a shape.
 *
 * In pixels, a box has two opposite corners as its `points`, infinite where it is open.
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

/** The ellipse of a covariance, whose determinant is the square of `area`. */
function ellipseOf(xx, xy, yy, area = Math.sqrt(xx * yy - xy * xy)) {
  const major = Math.sqrt((xx + yy) / 2 + Math.hypot((xx - yy) / 2, xy));
  return { radii: [major, area / major], angle: (Math.atan2(2 * xy, xx - yy) / 2) * DEGREES };
}

/** An ellipse stretched along x and y is an ellipse with other radii and another angle. */
function stretched(ellipse, [byX, byY]) {
  const [[a, c], [b, d]] = semiAxes(ellipse).map(([x, y]) => [x * byX, y * byY]);
  return ellipseOf(a * a + b * b, a * c + b * d, c * c + d * d, Math.abs(a * d - b * c));
}

/** The same ellipse, described with the angle nearest to `near`, so that its handles keep order. */
export function turnedToward(ellipse, near) {
  const { radii, angle } = ellipse;
  if (Math.abs(radii[0] - radii[1]) < 1e-3) return { ...ellipse, angle: near };
  const quarters = Math.round((near - angle) / 90);
  return {
    ...ellipse,
    radii: quarters % 2 ? radii.toReversed() : radii,
    angle: angle + 90 * quarters,
  };
}

function mapped(shape, place, scale) {
  return shape.kind === "ellipse"
    ? { ...shape, center: place(shape.center), ...(scale && stretched(shape, scale)) }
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

/** Whether a shape can be drawn on a plot at all, unlike a combination or a solid. */
export const isDrawable = ({ features }) => features?.length <= 2;

/** Return the shape in pixels, or null if it is drawn on other axes than those `named`. */
export function onScreen(stored, named, viewport) {
  if (!isDrawable(stored) || !stored.features.every((name) => named.includes(name))) return null;
  const { low, high, covariance, distance_square: size = 1, ...rest } = stored;
  let shape = rest;
  if (shape.kind === "box") {
    const corner = (ends, open) => named.map((name) => ends[shape.features.indexOf(name)] ?? open);
    const points = [corner(low, -Infinity), corner(high, Infinity)];
    shape = { ...shape, points, named, middle: viewport.center };
  } else {
    if (covariance) {
      const [xx, xy, , yy] = covariance.flat().map((entry) => entry * size);
      shape = { ...shape, kind: "ellipse", ...ellipseOf(xx, xy, yy) };
    }
    if (shape.features[0] !== named[0]) shape = transposed(shape);
  }
  return mapped(shape, (point) => viewport.toScreen(point), viewport.scale);
}

/** Return what the server needs of a shape in pixels. */
export function inData(drawn, viewport) {
  const scale = viewport.scale.map((pixels) => 1 / pixels);
  const shape = mapped(drawn, (point) => viewport.toData(point), scale);
  const { id, kind, features, label, points, center, radii, angle, even_odd } = shape;
  if (kind !== "box") return { id, kind, features, label, points, center, radii, angle, even_odd };
  const ends = (extreme) =>
    features
      .map((name) =>
        extreme(...points.map((point) => point[(shape.named ?? features).indexOf(name)])),
      )
      .map((end) => (Number.isFinite(end) ? end : null));
  return { id, kind, features, label, low: ends(Math.min), high: ends(Math.max) };
}

export function moved(shape, offset) {
  return mapped(shape, (point) => plus(point, offset));
}

/** For each of a box's handles, which of its `points` gives x and which y; null if neither does. */
function boxCorners({ points }) {
  const [across, up] = [0, 1].map((side) => {
    const closed = [0, 1].filter((i) => Number.isFinite(points[i][side]));
    return closed.length ? closed : [null];
  });
  return across.flatMap((x) => up.map((y) => [x, y]));
}

/** The one corner of a box that is a quadrant, or else undefined. */
export function quadrantCorner(shape) {
  const corners = shape.kind === "box" ? boxCorners(shape) : [];
  return corners.length === 1 && !corners[0].includes(null) ? handles(shape)[0] : undefined;
}

export function handles(shape) {
  if (shape.kind === "ellipse") return semiAxes(shape).map((axis) => plus(shape.center, axis));
  if (shape.kind !== "box") return shape.points;
  const place = (i, side) => (i === null ? shape.middle : shape.points[i])[side];
  return boxCorners(shape).map((corner) => corner.map(place));
}

/** Put a handle at `point`. An ellipse's handle sets one radius and the angle. */
export function withHandle(shape, handle, point) {
  if (shape.kind === "box") {
    const corner = boxCorners(shape)[handle];
    const move = (old, i) => old.map((pixels, side) => (corner[side] === i ? point[side] : pixels));
    return { ...shape, points: shape.points.map(move) };
  }
  if (shape.kind !== "ellipse") return { ...shape, points: shape.points.with(handle, point) };
  const [x, y] = minus(point, shape.center);
  const radii = shape.radii.with(handle, Math.max(Math.hypot(x, y), 2));
  return { ...shape, radii, angle: Math.atan2(y, x) * DEGREES - 90 * handle };
}

export function midpoints({ points }) {
  return points.map((point, i) => halfway(point, points[(i + 1) % points.length]));
}

/** The polygon with a new corner halfway from one of its corners to the next. */
export function withCornerAfter(shape, corner) {
  return { ...shape, points: shape.points.toSpliced(corner + 1, 0, midpoints(shape)[corner]) };
}

/** The new shapes that a tool makes when it is dragged from `from` to `to`. */
export function spanning(kind, from, to, { width, height }) {
  if (kind === "line") return [{ kind, points: [from, to] }];
  if (kind === "polygon") return [{ kind, points: [from, [to[0], from[1]], to, [from[0], to[1]]] }];
  if (kind === "box") {
    const opened = (at, size) => (at < 0 ? -Infinity : at > size ? Infinity : at);
    return [{ kind, points: [from, [opened(to[0], width), opened(to[1], height)]] }];
  }
  if (kind === "quadrants") {
    const ends = [-Infinity, Infinity];
    return ends.flatMap((y) =>
      ends.map((x) => ({ kind: "box", label: null, points: [to, [x, y]] })),
    );
  }
  const radii = minus(to, from).map((length) => Math.max(Math.abs(length) / 2, 2));
  return [{ kind, center: halfway(from, to), radii, angle: 0 }];
}
