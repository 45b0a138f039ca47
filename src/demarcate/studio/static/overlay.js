/** Shows the shapes and their handles, and the bar that acts on the selected one. */
import { choice, iconButton } from "./controls.js";
import { byId, html, render, svg } from "./dom.js";
import { title } from "./format.js";
import { distance, halfway, handles, midpoints, minus, onScreen } from "./shapes.js";
import { tintOf } from "./theme.js";

const FAR_PIXELS = 10_000;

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
  if (shape.kind === "polygon")
    return svg("polygon", { points: shape.points.join(" "), ...attributes });
  const transform = `translate(${shape.center}) rotate(${shape.angle})`;
  return svg("ellipse", { rx: shape.radii[0], ry: shape.radii[1], transform, ...attributes });
}

function handleDots(shape, index, unfinished) {
  const dot = ([cx, cy], attributes) =>
    svg("circle", { cx, cy, "data-shape": index, ...attributes });
  const edges = shape.kind === "polygon" && !unfinished ? midpoints(shape) : [];
  return [
    edges.map((point, i) => dot(point, { r: 4, class: "edge", "data-edge": i })),
    handles(shape).map((point, i) =>
      dot(point, {
        r: 5.5,
        class: "handle",
        "data-handle": i,
        name: `handle-${index}-${i}`,
        tabindex: 0,
        "aria-label": `Handle ${i + 1}`,
      }),
    ),
  ];
}

function drawShapes({ doc, draft, viewport, selected, corners, unsent, label, dark, frame }) {
  const drawn = (draft ?? doc.settings.shapes).map((stored, index) => {
    const shape = onScreen(stored, doc.settings.axes, viewport);
    if (!shape) return null;
    const chosen = index === selected;
    const faint = !chosen && (frame?.run.step > 0 || !doc.settings.drawn);
    return svg(
      "g",
      {
        class: ["shape", shape.locked && "locked", faint && "faint"].filter(Boolean).join(" "),
        tint: tintOf(shape.label, doc.table, dark),
      },
      outline(shape, {
        class: "reach",
        "data-shape": index,
        name: `shape-${index}`,
        tabindex: 0,
        "aria-label": `${title(shape.kind)} of class ${shape.label}`,
      }),
      outline(shape, { class: "outline" }),
      chosen && !shape.locked && handleDots(shape, index, corners.length > 0),
    );
  });
  const tint = tintOf(label, doc.table, dark);
  render(
    byId("shapes"),
    drawn,
    unsent.map(([cx, cy]) => svg("circle", { cx, cy, r: 4, class: "unsent", tint })),
  );
}

function drawSelection(drawing, { doc, selected }) {
  const shape = doc.settings.shapes[selected];
  byId("selection").hidden = !shape;
  if (!shape) return;
  const relabel = (label) => drawing.alter((it) => Object.assign(it, { label }));
  const flip = () => drawing.alter((line) => line.points.reverse());
  const lock = () => drawing.toggleLock();
  const pressed = { "aria-pressed": String(Boolean(shape.locked)) };
  render(
    byId("selection"),
    html("span", {}, title(shape.kind)),
    choice("class", doc.table.classes, shape.label, relabel, "The shape's class"),
    shape.kind === "line" && iconButton("flip", "flip", "Flip to the other side", flip),
    iconButton("lock", "lock", "Lock: training leaves it as drawn (K)", lock, pressed),
    iconButton("delete", "trash", "Delete the shape (Delete)", () => drawing.remove()),
  );
}

export function mountOverlay(store, drawing) {
  store.watch(
    ["doc", "draft", "viewport", "selected", "corners", "unsent", "dark", "frame"],
    drawShapes,
  );
  store.watch(["doc", "selected"], (state) => drawSelection(drawing, state));
  byId("plot").addEventListener("focusin", ({ target }) => {
    if (target.dataset.shape) store.set({ selected: Number(target.dataset.shape) });
  });
}
