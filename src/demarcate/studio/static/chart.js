/** Small line charts of the errors and the loss against the step. */
import { svg } from "./dom.js";
import { count, ticks } from "./format.js";

function line(curves, key, x, y) {
  const points = curves
    .filter((it) => Number.isFinite(it[key]))
    .map((it) => [x(it.step), y(it[key])]);
  if (!points.length) return [];
  const [cx, cy] = points.at(-1);
  const marks = [svg("polyline", { points: points.join(" ") }), svg("circle", { cx, cy, r: 2.5 })];
  return [svg("g", { class: `series ${key.replace("_", "-")}` }, marks)];
}

/** The highest error in some curves, so that several charts can share a scale. */
export function highestError(curves) {
  return Math.max(0.02, ...curves.flatMap((it) => [it.training, it.held_out]));
}

/** Training and held-out error from 0 to `top`, with a vertical line where a stage begins. */
export function drawErrors(element, curves, top = highestError(curves)) {
  const { clientWidth: width, clientHeight: height } = element;
  const em = Number.parseFloat(getComputedStyle(element).fontSize);
  const [left, bottom] = [2.9 * em, height - 1.6 * em];
  const last = Math.max(curves.at(-1)?.step ?? 0, 5);
  const x = (step) => left + (step / last) * (width - left - 4);
  const y = (error) => bottom - (error / top) * (bottom - em / 2);
  const levels = ticks(0, top, bottom / (2.6 * em)).flatMap((level) => [
    svg("path", { d: `M${left} ${y(level)}H${width}`, class: "grid" }),
    svg(
      "text",
      { x: left - 6, y: y(level), dy: "0.35em", class: "end" },
      `${+(100 * level).toFixed(1)}%`,
    ),
  ]);
  const steps = ticks(0, last * 0.94, 3).map((step) =>
    svg("text", { x: x(step), y: height - 2, class: "middle" }, count(step)),
  );
  const stages = curves
    .filter((it, i) => curves[i + 1]?.stage > it.stage)
    .map((it) => svg("path", { d: `M${x(it.step)} 0V${bottom}`, class: "rule" }));
  const lines = ["training", "held_out"].flatMap((key) => line(curves, key, x, y));
  element.replaceChildren(...levels, ...steps, ...stages, ...lines);
}

/** One quantity without axes, filling the element. */
export function drawSparkline(element, curves, key) {
  const { clientWidth: width, clientHeight: height } = element;
  const values = curves.map((it) => it[key]).filter(Number.isFinite);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const [first, last] = [curves[0].step, curves.at(-1).step];
  const x = (step) => 3 + ((step - first) / (last - first || 1)) * (width - 7);
  const y = (value) => height - 3 - ((value - low) / (high - low || 1)) * (height - 6);
  element.replaceChildren(...line(curves, key, x, y));
}
