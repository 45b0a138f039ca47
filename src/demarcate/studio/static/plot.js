/** The plot's layers: regions, rows, Gaussians and axes, and the view that they share. */
import { drawAxes } from "./axes.js";
import { renderIf, svg } from "./dom.js";
import { paintPoints } from "./points.js";
import { paintImage, paintRegions } from "./regions.js";
import { css, palette } from "./theme.js";
import { Viewport } from "./viewport.js";

const sizeOf = ({ clientWidth, clientHeight }) => [clientWidth || 1, clientHeight || 1];

function fitView({ store, part }) {
  const viewport = Viewport.around(store.state.doc.home, ...sizeOf(part("plot")));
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

/** Other data or other axes get a view of their own. A zoom stays from one batch to the next. */
function followData(app) {
  const { store, part } = app;
  let [plane, home] = [];
  store.watch(["doc"], ({ doc, viewport, fitted, frame, version, points, points_key }) => {
    const before = [plane, home];
    [plane, home] = [[doc.source, doc.shown], doc.home].map((it) => JSON.stringify(it));
    if (plane !== before[0]) {
      store.set({
        frame: frame?.version === version ? frame : null,
        points: points?.key === points_key ? points : null,
      });
    }
    if (plane !== before[0] || (home !== before[1] && viewport === fitted)) fitView(app);
  });
  new ResizeObserver(([{ target }]) => {
    if (!target.clientWidth) return; // A notebook has hidden the cell.
    const { viewport, fitted } = store.state;
    if (viewport === fitted) fitView(app);
    else store.set({ viewport: new Viewport(viewport.view, ...sizeOf(target)) });
  }).observe(part("plot"));
}

export function mountPlot(app) {
  const { store, part } = app;
  followData(app);
  store.watch(["frame", "viewport", "dark", "unit"], ({ frame, viewport, unit, dark }) => {
    const colors = palette(frame?.colors ?? [], dark);
    if (unit) paintImage(part("field"), viewport, unit);
    else paintRegions(part("field"), viewport, frame?.regions, colors);
    const line = (points) =>
      svg("polyline", { points: points.map((it) => viewport.toScreen(it)).join(" ") });
    part("rescaled").replaceChildren(...(frame?.rescaled ?? []).map(line));
    part("gaussians").replaceChildren(...gaussianOutlines(frame?.gaussians, viewport, colors));
  });
  store.watch(["points", "viewport", "dark"], ({ points, viewport, dark }) => {
    const colors = palette(points?.colors ?? [], dark);
    store.set({ dense: paintPoints(part("points"), viewport, points?.values ?? [], colors) });
  });
  const axes = ({ doc, viewport, frame }) => {
    const rem = Number.parseFloat(getComputedStyle(part("axes")).fontSize) / 0.6875;
    drawAxes(part("axes"), viewport, doc.shown, frame?.ticks, rem);
  };
  store.watch(["doc", "viewport"], axes);
  store.watch(["frame"], (state) => {
    if (state.frame?.ticks.some(Boolean)) axes(state);
    const run = state.frame?.run;
    renderIf(part("problem"), run && !run.is_idle && run.problem);
  });
  part("fit").addEventListener("click", () => fitView(app));
}
