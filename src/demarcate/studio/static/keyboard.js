/** The studio's shortcuts, and drawing on the plot without a pointer. */
import { answer, classKeys, stopLabelling } from "./labelling.js";
import { zoomView } from "./plot.js";
import { newId } from "./session.js";
import { handles, minus, moved, plus, spanning, withCornerAfter, withHandle } from "./shapes.js";
import { chooseTool, TOOLS } from "./toolbar.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** Keys that do what a button does, by the button's id. */
const BUTTONS = { " ": "play", s: "step", r: "reset", f: "fit", "?": "show-keys" };

function nudge({ store, drawing }, { shape: id = store.state.selected, handle }, offset) {
  const shape = drawing.shown(id);
  if (!shape || drawing.lockOn(shape)) {
    store.set({ viewport: store.state.viewport.panned(offset.map((pixels) => -4 * pixels)) });
  } else if (handle) {
    drawing.previewMove(withHandle(shape, Number(handle), plus(handles(shape)[handle], offset)));
  } else {
    drawing.previewMove(moved(shape, offset));
  }
}

function place({ store, drawing }) {
  const { tool, viewport, corners, label } = store.state;
  const { center, width, height } = viewport;
  if (tool === "move") return;
  if (corners.length) return drawing.closePolygon();
  if (tool === "paint") return label && drawing.paint([center]);
  const reach = tool === "quadrants" ? [0, 0] : [width / 8, height / 8];
  drawing.previewNew(newId(), spanning(tool, minus(center, reach), plus(center, reach), viewport));
  drawing.commit();
}

function erase({ store, drawing }, { shape, handle }) {
  if (store.state.corners.length) drawing.setCorner();
  else if (handle && drawing.shown(shape).kind === "polygon")
    drawing.removeCorner(shape, Number(handle));
  else drawing.remove();
}

function addCorner({ drawing, part }, { shape: id, handle }) {
  if (!handle || drawing.shown(id).kind !== "polygon") return;
  drawing.previewMove(withCornerAfter(drawing.shown(id), Number(handle)));
  drawing.commit();
  part("shapes")
    .querySelector(`[data-handle="${Number(handle) + 1}"]`)
    .focus();
}

function drawWith(app, tool) {
  chooseTool(app, tool);
  app.part("overlay").focus();
}

function labellingKey(app, key) {
  const { doc, draft, corners } = app.store.state;
  const label = doc.asking.classes[classKeys(doc.asking).indexOf(key)];
  if (label) return () => answer(app, label);
  return {
    s: () => answer(app, null),
    n: () => app.part("labelling").querySelector("input")?.focus(),
    escape: !draft && !corners.length && (() => stopLabelling(app)),
  }[key];
}

function shortcut(app, event) {
  const { store, drawing, part } = app;
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) {
    const direction = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[key];
    return direction && (() => drawing.travel(direction));
  }
  const tool = TOOLS.find((it) => it.key === key);
  const label = /^[1-9]$/.test(key) && store.state.doc.classes[key - 1];
  if (tool) return () => drawWith(app, tool.name);
  const whileAsking = store.state.doc.asking && labellingKey(app, key);
  if (whileAsking) return !event.repeat && whileAsking;
  if (label) return () => store.set({ label });
  if (key === " " && event.target.matches("button, summary")) return null;
  const actions = {
    a: () => addCorner(app, event.target.dataset),
    k: () => drawing.toggleLock(),
    delete: () => erase(app, event.target.dataset),
    backspace: () => erase(app, event.target.dataset),
    escape: () => drawing.cancel(),
    "+": () => zoomView(store, 1.25),
    "=": () => zoomView(store, 1.25),
    "-": () => zoomView(store, 0.8),
  };
  return actions[key] ?? (BUTTONS[key] && (() => part(BUTTONS[key]).click()));
}

export function mountKeyboard(app) {
  const { root, store, drawing, part } = app;
  root.addEventListener("keydown", (event) => {
    // A list takes letters to find an option, but has no undo of its own.
    const busy = event.ctrlKey || event.metaKey ? "input, dialog" : "input, select, dialog";
    if (event.altKey || event.target.closest(busy) || store.state.away) return;
    const action = shortcut(app, event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  });
  part("overlay").addEventListener("keydown", (event) => {
    const offset = ARROWS[event.key]?.map((sign) => sign * (event.shiftKey ? 1 : 8));
    if (offset) {
      event.preventDefault();
      nudge(app, event.target.dataset, offset);
    } else if (event.key === "Enter") {
      place(app);
    }
  });
  part("overlay").addEventListener("keyup", ({ key }) => {
    if (key in ARROWS && !store.state.corners.length) drawing.commit();
  });
}
