/** Shortcuts for the whole page, and drawing on the plot without a pointer. */
import { byId } from "./dom.js";
import { zoomView } from "./plot.js";
import { closePolygon } from "./pointer.js";
import { handles, minus, moved, plus, spanning, withHandle } from "./shapes.js";
import { chooseTool, TOOLS } from "./toolbar.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** Keys that do what a button does, by the button's id. */
const BUTTONS = { " ": "play", s: "step", r: "reset", f: "fit", "?": "show-keys" };

function nudge(store, drawing, { shape: position, handle }, offset) {
  const index = position ? Number(position) : store.state.selected;
  const shape = drawing.shown(index);
  if (!shape || shape.locked) {
    store.set({ viewport: store.state.viewport.panned(offset.map((pixels) => -4 * pixels)) });
  } else if (handle) {
    drawing.preview(index, withHandle(shape, Number(handle), plus(handles(shape)[handle], offset)));
  } else {
    drawing.preview(index, moved(shape, offset));
  }
}

function place(store, drawing) {
  const { tool, viewport, corners, label } = store.state;
  if (tool === "move" || label === undefined) return;
  if (corners.length) return closePolygon(store, drawing);
  if (tool === "paint") return drawing.paint([viewport.center]);
  const reach = [viewport.width / 8, viewport.height / 8];
  const geometry = spanning(tool, minus(viewport.center, reach), plus(viewport.center, reach));
  drawing.preview(drawing.end, drawing.fresh(geometry));
  drawing.commit();
}

function shortcut(store, drawing, event) {
  const key = event.key.toLowerCase();
  const click = (id) => id && (() => byId(id).click());
  if (event.ctrlKey || event.metaKey) {
    return click({ z: event.shiftKey ? "redo" : "undo", y: "redo" }[key]);
  }
  const tool = TOOLS.find((it) => it.key === key);
  const label = /^[1-9]$/.test(key) && store.state.doc.table.classes[key - 1];
  if (tool) return () => chooseTool(store, drawing, tool.name);
  if (label) return () => store.set({ label });
  if (key === " " && event.target.matches("button, summary")) return null;
  const actions = {
    k: () => drawing.toggleLock(),
    delete: () => drawing.remove(),
    backspace: () => drawing.remove(),
    escape: () => drawing.cancel(),
    "+": () => zoomView(store, 1.25),
    "=": () => zoomView(store, 1.25),
    "-": () => zoomView(store, 0.8),
  };
  return actions[key] ?? click(BUTTONS[key]);
}

export function mountKeyboard(store, drawing) {
  document.addEventListener("keydown", (event) => {
    // A list takes letters to find an option, but has no undo of its own.
    const busy = event.ctrlKey || event.metaKey ? "input, dialog" : "input, select, dialog";
    if (event.altKey || event.target.closest(busy)) return;
    const action = shortcut(store, drawing, event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  byId("overlay").addEventListener("keydown", (event) => {
    const offset = ARROWS[event.key]?.map((sign) => sign * (event.shiftKey ? 1 : 8));
    if (offset) {
      event.preventDefault();
      nudge(store, drawing, event.target.dataset, offset);
    } else if (event.key === "Enter") {
      place(store, drawing);
    }
  });
  byId("overlay").addEventListener("keyup", ({ key }) => {
    if (key in ARROWS && !store.state.corners.length) drawing.commit();
  });
}
