/** The ticks and names around the plot. They are placed from the plot's top left corner. */
import { svg } from "./dom.js";
import { figure, ticks } from "./format.js";

const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";

function valueText(value) {
  const power = Math.log10(Math.abs(value));
  if (!Number.isInteger(power) || Math.abs(power) < 2) return figure(value, 12);
  const raised = [...String(power)].map((digit) => SUPERSCRIPTS[digit] ?? "⁻").join("");
  return `${value < 0 ? "−" : ""}10${raised}`;
}

/** Pairs of a position and its text. The server gives the `scaled` ticks of an axis with a scale. */
function marks(axis, scaled, ends, wanted) {
  if (axis.is_plain) return ticks(...ends, wanted).map((value) => [value, figure(value, 12)]);
  const major = scaled?.major.map(([at, value]) => [at, valueText(value)]) ?? [];
  const minor = scaled?.minor.map((at) => [at, ""]) ?? [];
  return [...major, ...minor].filter(([at]) => ends[0] <= at && at <= ends[1]);
}

export function drawAxes(element, viewport, axes, scaled, rem) {
  const { view, width, height } = viewport;
  const across = marks(axes[0], scaled?.[0], view[0], width / (6.5 * rem)).map(([at, text]) => {
    const [x] = viewport.toScreen([at, 0]);
    const label = svg("text", { x, y: height + 1.1 * rem, class: "middle" }, text);
    return [svg("path", { d: `M${x} ${height}v${text ? 4 : 2}` }), label];
  });
  const up = marks(axes[1], scaled?.[1], view[1], height / (5 * rem)).map(([at, text]) => {
    const [, y] = viewport.toScreen([0, at]);
    // A long number stands upright, so that it keeps clear of the axis's name.
    const place =
      text.length > 5
        ? { class: "middle", transform: `translate(-8 ${y}) rotate(-90)` }
        : { class: "end", x: -7, y, dy: "0.35em" };
    return [svg("path", { d: `M0 ${y}h${text ? -4 : -2}` }), svg("text", place, text)];
  });
  const upright = `translate(${-2.9 * rem} ${height / 2}) rotate(-90)`;
  element.replaceChildren(
    ...[...across, ...up].flat(),
    svg("text", { x: width / 2, y: height + 2.2 * rem, class: "name middle" }, axes[0].caption),
    svg("text", { transform: upright, class: "name middle" }, axes[1].caption),
  );
}
