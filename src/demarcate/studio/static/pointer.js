/** The pointer on the plot. A press starts a gesture, which gets the moves and the release. */
import { byId } from "./dom.js";
import { zoomView } from "./plot.js";
import { distance, midpoints, minus, moved, plus, spanning, withHandle } from "./shapes.js";

const CLICK_PIXELS = 4;
const CLOSING_PIXELS = 10;
const BRUSH_PIXELS = 16;

function pan(store, start) {
  const { viewport } = store.state;
  return { move: (point) => store.set({ viewport: viewport.panned(minus(point, start)) }) };
}

function reshape(drawing, index, shapeAt) {
  return {
    move: (point) => drawing.preview(index, shapeAt(point)),
    release: () => drawing.commit(),
  };
}

/** A click makes one point where it lands; a drag scatters them along its way. */
function spray(store, drawing, start) {
  let last = start;
  store.set({ unsent: [start] });
  return {
    move(point) {
      if (distance(point, last) < BRUSH_PIXELS / 2) return;
      last = point;
      const scatter = point.map(() => BRUSH_PIXELS * 1.5 * (Math.random() - Math.random()));
      store.set({ unsent: [...store.state.unsent, plus(point, scatter)] });
    },
    release: () => drawing.paint(store.state.unsent),
  };
}

/** Preview the polygon of the corners so far, with `cursor`, if given, as the last one. */
function previewPolygon(store, drawing, cursor) {
  const { corners, viewport } = store.state;
  const points = corners.map((corner) => viewport.toScreen(corner));
  const apart = (point) => distance(point, cursor) > CLOSING_PIXELS;
  if (cursor && apart(points[0]) && apart(points.at(-1))) points.push(cursor);
  drawing.preview(drawing.end - 1, drawing.fresh({ points }));
}

export function closePolygon(store, drawing) {
  if (store.state.corners.length < 3) return;
  previewPolygon(store, drawing);
  store.set({ corners: [] });
  drawing.commit();
}

/** A click on the first corner closes the polygon, and so does a second click on the last. */
function addCorner(store, drawing, point) {
  const { corners, viewport } = store.state;
  const hit = (corner) => corner && distance(viewport.toScreen(corner), point) <= CLOSING_PIXELS;
  if (hit(corners[0]) || hit(corners.at(-1))) return closePolygon(store, drawing);
  store.set({ corners: [...corners, viewport.toData(point)] });
  if (corners.length) previewPolygon(store, drawing);
  else drawing.preview(drawing.end, drawing.fresh({ points: [point] }));
}

function grabShape(store, drawing, { shape: position, handle, edge }, start) {
  const index = Number(position);
  const shape = drawing.shown(index);
  store.set({ selected: index });
  if (shape.locked) return pan(store, start);
  if (handle) return reshape(drawing, index, (point) => withHandle(shape, Number(handle), point));
  if (!edge) return reshape(drawing, index, (point) => moved(shape, minus(point, start)));
  const added = Number(edge) + 1;
  const split = { ...shape, points: shape.points.toSpliced(added, 0, midpoints(shape)[edge]) };
  return reshape(drawing, index, (point) => withHandle(split, added, point));
}

function begin(store, drawing, event, start) {
  const { tool, corners, label } = store.state;
  const target = event.target.dataset;
  if (event.button !== 0 || event.shiftKey) return pan(store, start);
  if (target.shape && !corners.length && (tool === "move" || target.handle || target.edge)) {
    return grabShape(store, drawing, target, start);
  }
  if (tool === "move") {
    store.set({ selected: null });
    return pan(store, start);
  }
  if (label === undefined)
    return store.set({ notice: { text: "Add a class to draw with first." } });
  if (tool === "paint") return spray(store, drawing, start);
  if (tool === "polygon") return addCorner(store, drawing, start);
  return reshape(drawing, drawing.end, (point) => drawing.fresh(spanning(tool, start, point)));
}

export function mountPointer(store, drawing) {
  const overlay = byId("overlay");
  const place = (event) => {
    const { left, top } = overlay.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  let gesture;
  let pressed;
  overlay.addEventListener("pointerdown", (event) => {
    if (event.button === 2) return;
    overlay.setPointerCapture(event.pointerId);
    pressed = place(event);
    gesture = begin(store, drawing, event, pressed);
  });
  // The browser would give the focus to a shape that is about to be replaced.
  overlay.addEventListener("mousedown", (event) => {
    event.preventDefault();
    overlay.focus({ focusVisible: false });
  });
  overlay.addEventListener("pointermove", (event) => {
    const point = place(event);
    if (pressed && distance(point, pressed) < CLICK_PIXELS) return;
    pressed = null;
    if (gesture) gesture.move(point);
    else if (store.state.corners.length) previewPolygon(store, drawing, point);
  });
  overlay.addEventListener("lostpointercapture", () => {
    if (!store.state.corners.length) gesture?.release?.();
    gesture = null;
  });
  const zoom = (event) => {
    event.preventDefault();
    zoomView(store, Math.exp(-Math.max(-150, Math.min(event.deltaY, 150)) / 500), place(event));
  };
  overlay.addEventListener("wheel", zoom, { passive: false });
}
