/** Paints the regions that the server has traced. */
import { colorTable, decoded, drawStretched, gridImage, sharpContext } from "./canvas.js";
import { css, mix } from "./theme.js";

// Even where the model is no surer than chance, as after annealing, the regions must be visible.
const VEIL = 0.6;

/** Each frame's outlines as paths, in units of its `span`. A pan paints the same ones again. */
const traced = new WeakMap();

function paths(regions) {
  const trace = ({ rings }) => {
    const path = new Path2D();
    for (const ring of rings) {
      path.moveTo(ring[0], ring[1]);
      for (let i = 2; i < ring.length; i += 2) path.lineTo(ring[i], ring[i + 1]);
    }
    return path;
  };
  if (!traced.has(regions)) traced.set(regions, regions.areas.map(trace));
  return traced.get(regions);
}

/** Fill each class's region, paler where the model is less sure, and stroke the boundary. */
export function paintRegions(canvas, viewport, regions, { paper, ink, classes, wash }) {
  const context = sharpContext(canvas, viewport);
  if (!regions) return;
  const { box, span, size } = regions;
  const [left, bottom] = viewport.toScreen([box[0][0], box[1][0]]);
  const [right, top] = viewport.toScreen([box[0][1], box[1][1]]);
  const [width, height] = [right - left, bottom - top];
  const toPixels = { a: width / span, d: -height / span, e: left, f: bottom };
  const boundary = new Path2D();
  for (const [i, path] of paths(regions).entries()) {
    const area = new Path2D();
    area.addPath(path, toPixels);
    context.fillStyle = css(mix(paper, classes.at(regions.areas[i].code), wash));
    context.fill(area, "evenodd");
    boundary.addPath(area);
  }
  const veil = colorTable((confidence) => [...paper, 255 * VEIL * (1 - confidence)]);
  const image = gridImage(decoded(regions.confidence), size, veil);
  drawStretched(context, image, left, top, width, height);
  Object.assign(context, { strokeStyle: css(ink), lineWidth: 1.1, lineJoin: "round" });
  context.save();
  // Outlines also run along the edge of their box, which a pan can bring into sight.
  context.beginPath();
  context.rect(left + 2, top + 2, width - 4, height - 4);
  context.clip();
  context.stroke(boundary);
  context.restore();
}

/** Fill the canvas with one hidden unit's picture. */
export function paintImage(canvas, viewport, image) {
  drawStretched(sharpContext(canvas, viewport), image, 0, 0, viewport.width, viewport.height);
}
