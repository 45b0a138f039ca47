/** Light and dark, and the colours that canvases need as numbers. */

const DARK = "(prefers-color-scheme: dark)";

export const css = ([red, green, blue], alpha = 1) => `rgb(${red} ${green} ${blue} / ${alpha})`;

export const mix = (from, to, share) => from.map((c, i) => Math.round(c + (to[i] - c) * share));

/** `classes` has one more colour at the end, for the class position −1 (unlabelled or shared). */
export function palette(colors, dark) {
  const channels = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
  const lifted = (rgb) => {
    const lightness = (0.3 * rgb[0] + 0.59 * rgb[1] + 0.11 * rgb[2]) / 255;
    return mix(rgb, [255, 255, 255], Math.max(0, 0.62 - lightness));
  };
  return {
    wash: dark ? 0.27 : 0.24, // how much of its class's colour a region gets
    paper: dark ? [24, 27, 32] : [255, 255, 255],
    ink: dark ? [232, 234, 238] : [30, 35, 44],
    classes: [...colors, "#999999"].map(channels).map((rgb) => (dark ? lifted(rgb) : rgb)),
  };
}

/** The CSS colour of the class called `label`, among a document's or a frame's classes. */
export function tintOf(label, { classes, colors }, dark) {
  return css(palette(colors, dark).classes.at(classes.indexOf(label)));
}

export function mountTheme({ root, part, store }, system = matchMedia(DARK)) {
  const follow = () => {
    const chosen = localStorage.getItem("demarcate-theme");
    store.set({ dark: chosen ? chosen === "dark" : system.matches });
  };
  system.addEventListener("change", follow);
  part("theme").addEventListener("click", () => {
    localStorage.setItem("demarcate-theme", store.state.dark ? "light" : "dark");
    follow();
  });
  follow();
  store.watch(["dark"], ({ dark }) => {
    root.style.colorScheme = dark ? "dark" : "light";
  });
}
