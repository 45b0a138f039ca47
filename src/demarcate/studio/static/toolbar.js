/** The tools, undo and redo, and the hint under the plot. */
import { button } from "./controls.js";
import { html, render } from "./dom.js";
import { title } from "./format.js";
import { icon } from "./icons.js";

export const TOOLS = [
  { name: "move", key: "v", hint: "Drag to pan and scroll to zoom, or pick a tool and draw." },
  { name: "polygon", key: "p", hint: "Click each corner, then the first one again. Esc cancels." },
  { name: "ellipse", key: "e", hint: "Drag across some points. The handles rotate the ellipse." },
  { name: "line", key: "l", hint: "Drag a line. The class lies on the side of its arrow." },
  { name: "box", key: "x", later: true, hint: "Drag a box. Past the edge, it is open." },
  { name: "quadrants", key: "q", later: true, hint: "Click where the four quadrants meet." },
  { name: "paint", key: "b", hint: "Click for one point, or drag to scatter many." },
];

export const isFile = ({ source }) => source.kind === "upload" || source.kind === "given";

/** The first screen, a sample of two columns with nothing drawn, goes without some controls. */
export const hasAll = (doc) => isFile(doc) || doc.shapes.length > 0 || doc.table.features > 2;

export function chooseTool({ store, drawing }, tool) {
  drawing.cancel();
  store.set({ tool });
}

function hint({ tool, doc, dense, invalid, draft, corners, frame }, drawing) {
  if (invalid && draft && !corners.length) {
    return [html("span", { class: "invalid", title: invalid }, invalid)];
  }
  const hasHeldOut = Number.isFinite(frame?.scores?.held_out);
  const marks = [
    hasHeldOut && !doc.batch && !dense && "Hollow points are held out.",
    (doc.table.painted || doc.batch) && tool === "paint" && "Diamonds are painted.",
    doc.labelled > 0 && tool !== "paint" && "Diamonds have your labels.",
    doc.unlabelled && frame?.run.step > 0 && "Pale points have the model's class.",
    dense && "Shown as a density. Zoom in for points.",
  ];
  let advice = TOOLS.find((it) => it.name === tool).hint;
  if (tool === "paint" && doc.batch)
    advice = "Paint over rows to label them. The adapted model follows.";
  if (tool === "move" && frame?.slice) advice = frame.slice;
  if (tool === "move" && frame?.rescaled?.length)
    advice = "Dotted shapes are on another scale. Click a name under Shapes to edit one.";
  if (tool !== "move" && tool !== "paint" && doc.batch) {
    advice = "What you draw stays put here, and is adapted to the training data.";
  }
  const selected = drawing.selected && drawing.shown(drawing.selected.id);
  if (selected?.kind === "polygon" && !draft) advice = "Double-click a corner to remove it.";
  const lock = selected && drawing.lockOn(selected);
  if (lock) advice = `Unlock ${lock.name} to move this.`;
  return [
    html("span", { title: advice }, advice),
    html("span", {}, marks.filter(Boolean).join(" ")),
  ];
}

export function mountToolbar(app) {
  const { store, drawing, part } = app;
  let source;
  store.watch(["doc"], ({ doc }) => {
    const shown = JSON.stringify(doc.source);
    if (shown !== source) store.set({ tool: doc.source.kind === "blank" ? "paint" : "move" });
    source = shown;
  });
  store.watch(["tool", "doc"], ({ tool, doc }) => {
    const one = ({ name, key }) =>
      button(name, [icon(name), html("span", {}, title(name))], () => chooseTool(app, name), {
        title: `${title(name)} (${key.toUpperCase()})`,
        "aria-label": title(name),
        "aria-pressed": String(name === tool),
      });
    render(
      part("tools"),
      TOOLS.filter((it) => !it.later || hasAll(doc) || it.name === tool).map(one),
    );
    part("overlay").dataset.tool = tool;
  });
  store.watch(["tool", "doc", "dense", "invalid", "draft", "frame", "selected"], (state) =>
    render(part("hint"), hint(state, drawing)),
  );
  store.watch(["can_undo", "can_redo", "draft", "pending"], (state) => {
    part("undo").disabled = !(state.can_undo || state.draft || state.pending.length);
    part("redo").disabled = !state.can_redo;
  });
  for (const direction of ["undo", "redo"]) {
    part(direction).addEventListener("click", () => drawing.travel(direction));
  }
}
