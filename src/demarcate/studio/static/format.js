/** Numbers and names as the page writes them. */

export const count = new Intl.NumberFormat("en").format;

export function percent(fraction) {
  if (fraction === null || fraction === undefined) return "–";
  return fraction > 0 && fraction < 0.0005 ? "<0.1%" : `${(100 * fraction).toFixed(1)}%`;
}

export function figure(number, digits = 3) {
  const rounded = Number(number.toPrecision(digits));
  const extreme = rounded !== 0 && (Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e7);
  return (extreme ? rounded.toExponential() : String(rounded)).replaceAll("-", "−");
}

/** Turn one of the library's names, such as learning_rate, into a caption. */
export function title(name, captions = {}) {
  return captions[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}

export const several = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Round values from `low` to `high`, about `wanted` of them. */
export function ticks(low, high, wanted) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 1.4 >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}
