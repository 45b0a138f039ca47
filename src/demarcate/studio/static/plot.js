/** The plot's layers: regions, rows, Gaussians and axes, and the view that they share. */
import { drawAxes } from "./axes.js";
import { byId, svg } from "./dom.js";
import { paintPoints } from "./points.js";
import { paintImage, paintRegions } from "./regions.js";
import { css, palette } from "./theme.js";
import { Viewport } from "./viewport.js";

export function fitView(store) {
  const { clientWidth, clientHeight } = byId("plot");
  const viewport = Viewport.around(store.state.doc.home, clientWidth, clientHeight);
  store.set({ viewport, fitted: viewport });
}

export function zoomView(store, factor, point = store.state.viewport.center) {
  store.set({ viewport: store.state.viewport.zoomed(factor, point, store.state.doc.home) });
}

export function gaussianOutlines(gaussians, viewport, { classes }) {
  return (gaussians ?? []).map(({ code, outline }) => {
    const points = outline.map((point) => viewport.toScreen(point)).join(" ");
    return svg("polygon", { points, class: "gaussian", tint: css(classes.at(code)) });
  });
}

function followData(store) {
  let shown;
  store.watch(["doc"], ({ doc }) => {
    const plane = JSON.stringify([doc.settings.axes, doc.home]);
    if (plane === shown) return;
    shown = plane;
    store.set({ frame: null, draft: null, corners: [] });
    fitView(store);
  });
  new ResizeObserver(([{ target }]) => {
    const { viewport, fitted } = store.state;
    if (viewport === fitted) fitView(store);
    else
      store.set({ viewport: new Viewport(viewport.view, target.clientWidth, target.clientHeight) });
  }).observe(byId("plot"));
}

export function mountPlot(store) {
  followData(store);
  const colors = ({ doc, dark }) => palette(doc.table.colors, dark);
  store.watch(["frame", "viewport", "dark", "unit"], (state) => {
    const { frame, viewport, unit } = state;
    if (unit) paintImage(byId("field"), viewport, unit);
    else paintRegions(byId("field"), viewport, frame?.regions, colors(state));
    const outlines = gaussianOutlines(frame?.gaussians, viewport, colors(state));
    byId("gaussians").replaceChildren(...outlines);
  });
  store.watch(["points", "viewport", "dark"], (state) => {
    store.set({ dense: paintPoints(byId("points"), state.viewport, state.points, colors(state)) });
  });
  store.watch(["doc", "viewport"], ({ doc, viewport }) => {
    const rem = Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
    drawAxes(byId("axes"), viewport, doc.settings.axes, rem);
  });
  store.watch(["frame"], ({ frame }) => {
    const text = frame?.run.problem;
    Object.assign(byId("problem"), { hidden: !text, textContent: text });
  });
  byId("fit").addEventListener("click", () => fitView(store));
}
