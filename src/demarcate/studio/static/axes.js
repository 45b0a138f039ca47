/** The ticks and names around the plot. They are placed from the plot's top left corner. */
import { svg } from "./dom.js";
import { figure, ticks } from "./format.js";

export function drawAxes(element, viewport, names, rem) {
  const { view, width, height } = viewport;
  const across = ticks(...view[0], width / (6.5 * rem)).map((value) => {
    const [x] = viewport.toScreen([value, 0]);
    const text = svg("text", { x, y: height + 1.1 * rem, class: "middle" }, figure(value, 12));
    return [svg("path", { d: `M${x} ${height}v4` }), text];
  });
  const up = ticks(...view[1], height / (5 * rem)).map((value) => {
    const [, y] = viewport.toScreen([0, value]);
    const text = figure(value, 12);
    // A long number stands upright, so that it keeps clear of the axis's name.
    const place =
      text.length > 5
        ? { class: "middle", transform: `translate(-8 ${y}) rotate(-90)` }
        : { class: "end", x: -7, y, dy: "0.35em" };
    return [svg("path", { d: `M0 ${y}h-4` }), svg("text", place, text)];
  });
  const upright = `translate(${-2.9 * rem} ${height / 2}) rotate(-90)`;
  element.replaceChildren(
    ...[...across, ...up].flat(),
    svg("text", { x: width / 2, y: height + 2.2 * rem, class: "name middle" }, names[0]),
    svg("text", { transform: upright, class: "name middle" }, names[1]),
  );
}
