/** The model's internals: each hidden unit's output over the plot, or the Gaussians. */
import { colorTable, decoded, gridImage } from "./canvas.js";
import { heading, note } from "./controls.js";
import { html } from "./dom.js";
import { percent } from "./format.js";
import { css, mix, palette } from "./theme.js";

// A unit's sign is not a class, so these are not the first classes' hues.
const NEGATIVE = [74, 160, 150];
const POSITIVE = [122, 92, 196];

function unitImages({ outputs, size }, { paper }) {
  const colors = colorTable((share) => [
    ...mix(paper, share < 0.5 ? NEGATIVE : POSITIVE, 0.7 * Math.abs(2 * share - 1)),
    255,
  ]);
  const [bytes, area] = [decoded(outputs), size * size];
  return Array.from({ length: bytes.length / area }, (_, i) =>
    gridImage(bytes.subarray(i * area), size, colors),
  );
}

function unitBlocks(layers, images) {
  const block = ({ width, size }, position) => {
    const shown = images[position].length;
    const canvas = (_, i) => html("canvas", { width: size, height: size, title: `Unit ${i + 1}` });
    const count = `${shown < width ? `first ${shown} of ` : ""}${width} units`;
    return [
      heading(`Layer ${position + 1}`, count, "h3"),
      html("div", { class: shown > 12 ? "units" : "units few" }, images[position].map(canvas)),
    ];
  };
  if (!layers.length) return [heading("Model")];
  return [heading("Hidden units", "point at one to enlarge it"), ...layers.flatMap(block)];
}

function gaussianBlocks(gaussians, { classes }) {
  const bar = ({ code, share }) => {
    const span = html("span", { tint: css(classes.at(code)), title: percent(share) });
    span.style.flexGrow = 100 * share;
    return span;
  };
  return [
    heading("Gaussians", "dashed on the plot, at 2σ"),
    heading("Each one's share of the rows", "", "h3"),
    html("div", { class: "shares" }, gaussians.toSorted((a, b) => a.code - b.code).map(bar)),
  ];
}

export function mountInternals({ store, part }) {
  const section = part("internals");
  let laidOutFor;
  const enlarge = (canvas) => {
    const image = canvas?.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    store.set({ unit: image ?? null });
  };
  store.watch(["frame", "dark"], ({ frame, dark }) => {
    section.hidden = !frame?.summary || Boolean(frame.batch);
    if (section.hidden) return enlarge(null);
    const { layers = [], gaussians = [], summary } = frame;
    const colors = palette(frame.colors, dark);
    const images = layers.map((layer) => unitImages(layer, colors));
    // The units' canvases stay from frame to frame, so that the pointer stays on one.
    if (gaussians.length || laidOutFor !== summary) {
      const blocks = gaussians.length
        ? gaussianBlocks(gaussians, colors)
        : unitBlocks(layers, images);
      section.replaceChildren(...blocks, note(`${summary}.`));
      laidOutFor = gaussians.length ? null : summary;
    }
    const canvases = section.querySelectorAll("canvas");
    for (const [i, image] of images.flat().entries()) {
      canvases[i].getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
    }
    enlarge(section.querySelector("canvas:hover"));
  });
  section.addEventListener("pointerover", ({ target }) => enlarge(target.closest("canvas")));
  section.addEventListener("pointerleave", () => enlarge(null));
}
