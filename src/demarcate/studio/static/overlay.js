/** Shows the shapes and their handles, and the bar that acts on the selected one. */
import { choice, iconButton, textbox } from "./controls.js";
import { render, renderIf, svg } from "./dom.js";
import { percent, title } from "./format.js";
import { distance, halfway, handles, midpoints, minus, quadrantCorner } from "./shapes.js";
import { tintOf } from "./theme.js";

const FAR_PIXELS = 10_000;
const RULER = new OffscreenCanvas(1, 1).getContext("2d");

const clamped = (value, low, high) => Math.min(Math.max(value, low), high);

/** A line runs right across the plot, with an arrow toward its class's side. */
function linePath([from, to]) {
  const [x, y] = minus(to, from).map((length) => length / (distance(from, to) || 1));
  const [middleX, middleY] = halfway(from, to);
  const at = (along, aside) => [middleX + along * x + aside * y, middleY + along * y - aside * x];
  const arrow = `M${at(0, 0)}L${at(0, 22)}M${at(-5, 16)}L${at(0, 22)}M${at(5, 16)}L${at(0, 22)}`;
  return `M${at(-FAR_PIXELS, 0)}L${at(FAR_PIXELS, 0)}${arrow}`;
}

function outline(shape, attributes) {
  if (shape.kind === "line") return svg("path", { d: linePath(shape.points), ...attributes });
  if (shape.kind === "ellipse") {
    const transform = `translate(${shape.center}) rotate(${shape.angle})`;
    return svg("ellipse", { rx: shape.radii[0], ry: shape.radii[1], transform, ...attributes });
  }
  let { points } = shape;
  if (shape.kind === "box") {
    const [from, to] = points.map((it) => it.map((at) => clamped(at, -FAR_PIXELS, FAR_PIXELS)));
    points = [from, [to[0], from[1]], to, [from[0], to[1]]];
  }
  return svg("polygon", { points: points.join(" "), ...attributes });
}

/** [[left, right], [top, bottom]] of the part of a shape that is on the plot, roughly. */
function extent(shape, { width, height }) {
  const opposite = (point) => minus(shape.center, minus(point, shape.center));
  const points = shape.points ?? handles(shape).flatMap((point) => [point, opposite(point)]);
  return [width, height].map((size, side) => {
    const places = points.map((point) => clamped(point[side], 0, size));
    return [Math.min(...places), Math.max(...places)];
  });
}

function handleDots(shape, unfinished) {
  const dot = ([cx, cy], attributes) =>
    svg("circle", { cx, cy, "data-shape": shape.id, ...attributes });
  const edges = shape.kind === "polygon" && !unfinished ? midpoints(shape) : [];
  return [
    edges.map((point, i) => dot(point, { r: 4, class: "edge", "data-edge": i })),
    handles(shape).map((point, i) =>
      dot(point, {
        r: 5.5,
        class: "handle",
        "data-handle": i,
        name: `handle-${i}`,
        tabindex: 0,
        "aria-label": `Handle ${i + 1}`,
      }),
    ),
  ];
}

/** A gate's name and its share of its parent's rows, above it if there is room. */
function caption(shape, { viewport, counts, draft }) {
  const [[left, right], [top, bottom]] = extent(shape, viewport);
  if (left === right || top === bottom || !shape.name) return null;
  const isKnown = counts?.[shape.id] >= 0 && counts[shape.parent ?? ""] && !draft;
  const share = isKnown ? percent(counts[shape.id] / counts[shape.parent ?? ""]) : "";
  const y = top < 24 || quadrantCorner(shape) ? top + 16 : top - 7;
  return { text: `${shape.name} ${share}`, x: (left + right) / 2, y };
}

/** Each shape's caption as an element. It stays on the plot, and a later one makes way. */
function captions(shapes, state, style) {
  const size = 0.72 * (Number.parseFloat(style.fontSize) / 0.8125);
  RULER.font = `600 ${size}px ${style.fontFamily}`;
  const { width, height } = state.viewport;
  const placed = [];
  return shapes.map((shape) => {
    const own = caption(shape, state);
    if (!own) return null;
    const reach = RULER.measureText(own.text).width / 2 + 3;
    const [x, line] = [clamped(own.x, reach, width - reach), 1.25 * size];
    const hits = (y) => (it) => Math.abs(it.x - x) < it.reach + reach && Math.abs(it.y - y) < line;
    let y = Math.min(own.y, height - 4);
    const step = y < height / 2 ? line : -line;
    while (placed.some(hits(y))) y += step;
    placed.push({ x, y, reach });
    return svg("text", { x, y, class: "middle" }, own.text);
  });
}

function drawShapes({ drawing, part }, state) {
  const { doc, selected, corners, unsent, label, dark, frame, viewport } = state;
  const shapes = drawing.visible;
  const area = (shape) => extent(shape, viewport).reduce((it, [low, high]) => it * (high - low), 1);
  // What the pointer hits lies under all handles, and a small shape's over a large one's.
  const reaches = shapes
    .toSorted((a, b) => (a.kind === "line") - (b.kind === "line") || area(b) - area(a))
    .map((shape) => {
      const movable = !shape.locked && !quadrantCorner(shape);
      return outline(shape, { class: movable ? "reach movable" : "reach", "data-shape": shape.id });
    });
  const names = doc.is_unnested ? [] : captions(shapes, state, getComputedStyle(part("shapes")));
  const drawn = shapes.map((shape) => {
    const chosen = shape.id === selected;
    const faint = !chosen && doc.is_unnested && !doc.batch && (frame?.run.step > 0 || !doc.drawn);
    const kind = title(shape.kind);
    return svg(
      "g",
      {
        class: ["shape", shape.locked && "locked", faint && "faint"].filter(Boolean).join(" "),
        tint: shape.label ? tintOf(shape.label, doc, dark) : "var(--muted)",
      },
      outline(shape, {
        class: "halo",
        "data-shape": shape.id,
        name: shape.id,
        tabindex: 0,
        "aria-label": shape.label ? `${kind} of class ${shape.label}` : `${kind} without a class`,
      }),
      outline(shape, { class: "outline" }),
      chosen && !drawing.lockOn(shape) && handleDots(shape, corners.length > 0),
    );
  });
  const tint = tintOf(label, doc, dark);
  const dots = unsent.map(([cx, cy]) => svg("circle", { cx, cy, r: 4, class: "unsent", tint }));
  render(
    part("shapes"),
    svg("g", {}, reaches),
    drawn,
    svg("g", { class: "captions", name: "captions" }, names),
    dots,
  );
}

function selectionBar({ drawing, session }, { doc }, shape) {
  const { id } = shape;
  const rename = (to) => session.act("rename_shape", { id, to });
  const relabel = (label) => drawing.set("label", label || null);
  const classes = [...doc.classes, ["", "No class"]];
  const pressed = { "aria-pressed": String(Boolean(shape.locked)) };
  const lock = () => drawing.toggleLock();
  return [
    textbox(`name-${id}`, shape.name ?? title(shape.kind), rename, {
      "aria-label": "The shape's name",
    }),
    choice("class", classes, shape.label ?? "", relabel, "The shape's class"),
    shape.kind === "line" &&
      iconButton("flip", "flip", "Flip to the other side", () => drawing.flip()),
    iconButton("lock", "lock", "Lock: training and adapting leave it as drawn (K)", lock, pressed),
    iconButton("delete", "trash", "Delete the shape (Delete)", () => drawing.remove()),
  ];
}

export function mountOverlay(app) {
  const { store, drawing, part } = app;
  const keys = ["doc", "pending", "draft", "selected"];
  store.watch([...keys, "viewport", "corners", "unsent", "dark", "frame"], (state) =>
    drawShapes(app, state),
  );
  store.watch(keys, (state) => {
    const shape = drawing.selected;
    renderIf(part("selection"), shape && !state.draft && selectionBar(app, state, shape));
  });
  part("plot").addEventListener("focusin", ({ target }) => {
    if (target.dataset.shape) store.set({ selected: target.dataset.shape });
  });
}
