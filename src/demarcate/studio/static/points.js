/** Paints the rows: as dots while few are in sight, and as a density when there are many. */
import { drawStretched, sharpContext } from "./canvas.js";
import { css, mix } from "./theme.js";

const MOST_DOTS = 8000;
const CELL_PIXELS = 2;
/** `points` holds this many numbers for each row: x, y, class position, and the sum of marks. */
const STRIDE = 4;
const HELD_OUT = 1;
const PAINTED = 2;
const ANSWERED = 4; // The class is the model's, as the row has none.

function eachVisible(points, { view, scale, width, height }, visit) {
  for (let i = 0; i < points.length; i += STRIDE) {
    const x = (points[i] - view[0][0]) * scale[0];
    const y = (points[i + 1] - view[1][1]) * scale[1];
    if (x >= 0 && x < width && y >= 0 && y < height) visit(x, y, points[i + 2], points[i + 3]);
  }
}

function diamond(context, x, y, reach) {
  context.moveTo(x - reach, y);
  context.lineTo(x, y - reach);
  context.lineTo(x + reach, y);
  context.lineTo(x, y + reach);
  context.closePath();
}

/** Painted rows are outlined diamonds. They are shown on top of a density too. */
function paintDots(context, points, viewport, { paper, ink, classes }, visible) {
  const room = Math.sqrt((viewport.width * viewport.height) / visible);
  const radius = Math.min(Math.max(0.7 + room / 10, 1.4), 5.5);
  const [colors, blank] = [classes.map((rgb) => css(rgb)), css(paper)];
  const pale = classes.map((rgb) => css(mix(rgb, paper, 0.3)));
  const roomy = radius > 2.6;
  eachVisible(points, viewport, (x, y, code, marks) => {
    const [held, painted] = [marks & HELD_OUT, marks & PAINTED];
    const color = (marks & ANSWERED ? pale : colors).at(code);
    context.fillStyle = held ? blank : color;
    context.strokeStyle = held ? color : painted ? css(ink) : blank;
    context.lineWidth = held ? radius / 2.4 : 0.8;
    context.beginPath();
    if (painted) diamond(context, x, y, Math.max(1.4 * radius, 4));
    else context.arc(x, y, held ? radius * 0.8 : radius, 0, 2 * Math.PI);
    context.fill();
    if (held || painted || roomy) context.stroke();
  });
}

/** A cell takes the mean colour of its rows, and grows opaque with the log of their number. */
function paintDensity(context, points, viewport, { classes, ink }) {
  // By class position plus one. Rows without a class are darker here, so that their density shows.
  const colors = Float32Array.from([mix(classes.at(-1), ink, 0.6), ...classes].flat());
  const across = Math.ceil(viewport.width / CELL_PIXELS);
  const up = Math.ceil(viewport.height / CELL_PIXELS);
  const sums = new Float32Array(4 * across * up);
  let most = 1;
  eachVisible(points, viewport, (x, y, code) => {
    const cell = 4 * (Math.floor(y / CELL_PIXELS) * across + Math.floor(x / CELL_PIXELS));
    const color = 3 * (code + 1);
    for (let channel = 0; channel < 3; channel++) sums[cell + channel] += colors[color + channel];
    most = Math.max(most, ++sums[cell + 3]);
  });
  const image = new ImageData(across, up);
  for (let cell = 0; cell < sums.length; cell += 4) {
    const rows = sums[cell + 3];
    if (!rows) continue;
    for (let at = cell; at < cell + 3; at++) image.data[at] = sums[at] / rows;
    image.data[cell + 3] = 95 + (200 * Math.log(rows)) / Math.log(most + 1);
  }
  drawStretched(context, image, 0, 0, across * CELL_PIXELS, up * CELL_PIXELS);
}

/** Return whether the rows were shown as a density. */
export function paintPoints(canvas, viewport, points, colors) {
  let visible = 0;
  eachVisible(points, viewport, () => visible++);
  const [context, dense] = [sharpContext(canvas, viewport), visible > MOST_DOTS];
  let firstDot = dense ? points.length : 0;
  while (points[firstDot - 1] & PAINTED) firstDot -= STRIDE; // Painted rows come last.
  if (dense) paintDensity(context, points, viewport, colors);
  paintDots(context, points.slice(firstDot), viewport, colors, visible);
  return dense;
}
