/** The pointer on the plot. A press starts a gesture, which gets the moves and the release. */
import { zoomView } from "./plot.js";
import { newId } from "./session.js";
import {
  distance,
  minus,
  moved,
  plus,
  quadrantCorner,
  spanning,
  withCornerAfter,
  withHandle,
} from "./shapes.js";

const CLICK_PIXELS = 4;
const CLOSING_PIXELS = 10;
const BRUSH_PIXELS = 16;

function pan(store, start) {
  const { viewport } = store.state;
  return { move: (point) => store.set({ viewport: viewport.panned(minus(point, start)) }) };
}

function reshape(drawing, shapeAt) {
  return { move: (point) => drawing.previewMove(shapeAt(point)), release: () => drawing.commit() };
}

function create({ store, drawing }, start) {
  const [{ tool, viewport }, stem] = [store.state, newId()];
  const move = (point) => drawing.previewNew(stem, spanning(tool, start, point, viewport));
  if (tool === "quadrants") move(start);
  return { move, release: () => drawing.commit() };
}

/** A click makes one point where it lands; a drag scatters them along its way. */
function spray({ store, drawing }, start) {
  let last = start;
  store.set({ unsent: [start] });
  return {
    move(point) {
      if (distance(point, last) < BRUSH_PIXELS / 2) return;
      last = point;
      const scatter = point.map(() => BRUSH_PIXELS * 1.5 * (Math.random() - Math.random()));
      store.set({ unsent: [...store.state.unsent, plus(point, scatter)] });
    },
    release: () => store.state.unsent.length && drawing.paint(store.state.unsent),
  };
}

/** Whether a click at `point` closes the polygon: on its first corner, or again on its last. */
function closes({ corners, viewport }, point) {
  const hit = (corner) => corner && distance(viewport.toScreen(corner), point) <= CLOSING_PIXELS;
  return hit(corners[0]) || hit(corners.at(-1));
}

function grabShape({ store, drawing }, { shape: id, handle, edge }, start) {
  const shape = drawing.shown(id);
  store.set({ selected: id });
  if (handle) return reshape(drawing, (point) => withHandle(shape, Number(handle), point));
  if (shape.locked || quadrantCorner(shape)) return pan(store, start);
  if (!edge) return reshape(drawing, (point) => moved(shape, minus(point, start)));
  const split = withCornerAfter(shape, Number(edge));
  return reshape(drawing, (point) => withHandle(split, Number(edge) + 1, point));
}

function begin(app, event, start) {
  const { store, drawing, session } = app;
  const { tool, corners, label } = store.state;
  const target = event.target.dataset;
  if (event.button !== 0 || event.shiftKey) return pan(store, start);
  if (target.shape && !corners.length && (tool === "move" || target.handle || target.edge)) {
    return grabShape(app, target, start);
  }
  if (tool === "move") {
    store.set({ selected: null });
    return pan(store, start);
  }
  if (tool === "paint") {
    return label ? spray(app, start) : session.say("Add or choose a class to paint with first.");
  }
  if (tool !== "polygon") return create(app, start);
  return closes(store.state, start) ? drawing.closePolygon() : drawing.setCorner(start);
}

export function mountPointer(app) {
  const { store, drawing } = app;
  const overlay = app.part("overlay");
  const place = (event) => {
    const { left, top } = overlay.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  let gesture;
  let pressed;
  let grabbed = []; // what the last two presses took hold of
  overlay.addEventListener("pointerdown", (event) => {
    if (event.button === 2) return;
    overlay.focus({ focusVisible: false }); // First, so that a name which is being typed is sent.
    overlay.setPointerCapture(event.pointerId);
    pressed = place(event);
    grabbed = [store.state.corners.length ? {} : { ...event.target.dataset }, grabbed[0]];
    gesture = begin(app, event, pressed);
  });
  // The browser would give the focus to a shape, and the arrows would then move only its handle.
  overlay.addEventListener("mousedown", (event) => event.preventDefault());
  overlay.addEventListener("pointermove", (event) => {
    const point = place(event);
    if (pressed && distance(point, pressed) < CLICK_PIXELS) return;
    pressed = null;
    if (gesture) gesture.move(point);
    else if (store.state.corners.length) {
      drawing.previewPolygon(...(closes(store.state, point) ? [] : [point]));
    }
  });
  const release = () => {
    if (!store.state.corners.length) gesture?.release?.();
    gesture = null;
  };
  overlay.addEventListener("pointerup", release);
  overlay.addEventListener("lostpointercapture", release);
  overlay.addEventListener("dblclick", () => {
    const [{ shape, handle }, first] = grabbed;
    if (handle && handle === first?.handle && drawing.shown(shape)?.kind === "polygon") {
      drawing.removeCorner(shape, Number(handle));
    }
  });
  const zoom = (event) => {
    event.preventDefault();
    zoomView(store, Math.exp(-Math.max(-150, Math.min(event.deltaY, 150)) / 500), place(event));
  };
  overlay.addEventListener("wheel", zoom, { passive: false });
}
