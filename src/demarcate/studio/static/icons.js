import { svg } from "./dom.js";

const PATHS = {
  move: "M5 3l11 6.5-5 1.5-2 5z",
  polygon: "M10 3l7 5-3 9H6L3 8z",
  ellipse: "M4 15c-2-2.5 0-6.5 3.5-9S14.5 3 16 5s0 6.5-3.5 9S5.5 17 4 15z",
  line: "M4 16L16 4M10 10L7 7",
  box: "M4 5h12v10H4z",
  quadrants: "M3 11h14M9 3v14",
  inside: "M3.5 4.5h13l-5 6v5l-3-1.5v-3.5z",
  edit: "M4 16l1-4 8-8 3 3-8 8z",
  previous: "M12 5l-5 5 5 5",
  next: "M8 5l5 5-5 5",
  paint: "M5 6h.1M11 4h.1M9 10h.1M15 9h.1M5 14h.1M12 15h.1",
  undo: "M7 4L3.5 7.5 7 11M3.5 7.5H12a4.25 4.25 0 0 1 0 8.5H8",
  redo: "M13 4l3.5 3.5L13 11M16.5 7.5H8A4.25 4.25 0 0 0 8 16h4",
  fit: "M3.5 7.5v-4h4M12.5 3.5h4v4M16.5 12.5v4h-4M7.5 16.5h-4v-4",
  play: "M6 4l10 6-10 6z",
  pause: "M6 4h2v12H6zM12 4h2v12h-2z",
  step: "M5 5l7 5-7 5zM15 5v10",
  reset: "M4 4v4h4M4.3 8a6 6 0 1 1 .3 4.7",
  pin: "M7 3h6M8 3v5l-3 4h10l-3-4V3M10 12v5",
  download: "M10 3v9M6 8.5l4 4 4-4M4 16.5h12",
  open: "M10 13V4M6 7.5l4-4 4 4M4 16.5h12",
  theme: "M10 3.5a6.5 6.5 0 1 0 6.5 7.5A5.5 5.5 0 0 1 10 3.5z",
  keys: "M2.5 5.5h15v9h-15zM7 11.5h6M6 8.5h.1M10 8.5h.1M14 8.5h.1",
  lock: "M5 9h10v7.5H5zM7 9V6.5a3 3 0 0 1 6 0V9",
  flip: "M6 4L3 7l3 3M3 7h13M14 10l3 3-3 3M17 13H4",
  trash: "M4 6h12M8 6V3.5h4V6M5.5 6l1 10.5h7l1-10.5",
  plus: "M10 5v10M5 10h10",
  minus: "M5 10h10",
  close: "M5.5 5.5l9 9M14.5 5.5l-9 9",
};

export function icon(name) {
  const attributes = { class: `icon ${name}`, viewBox: "0 0 20 20", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
