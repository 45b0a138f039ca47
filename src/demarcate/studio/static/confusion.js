/** The confusion matrix: a row for each true class, shaded by the share that goes to each column. */
import { heading, note } from "./controls.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { tintOf } from "./theme.js";

const MOST_CLASSES = 30;
const MOST_WITH_NUMBERS = 6;
const LETTERS_ACROSS = 24;

function matrix(confusion, frame, dark) {
  const roomy = frame.classes.length <= MOST_WITH_NUMBERS;
  // A column whose name would not fit is known by its colour, and by the order of the rows.
  const fits = frame.classes.every(
    ({ length }) => length + 2 <= LETTERS_ACROSS / frame.classes.length,
  );
  const tints = frame.classes.map((label) => tintOf(label, frame, dark));
  const header = (scope) => (label, i) =>
    html("th", { scope, title: label, tint: tints[i] }, (fits || scope === "row") && label);
  const row = (label, truth) => {
    const total = confusion[truth].reduce((sum, rows) => sum + rows) || 1;
    const cell = (rows, guess) => {
      const color = guess === truth ? "var(--right)" : "var(--wrong)";
      const strength = rows && Math.round(5 + 50 * Math.sqrt(rows / total));
      const title = `${count(rows)} of class ${label} taken for ${frame.classes[guess]}`;
      const tint = `color-mix(in srgb, ${color} ${strength}%, var(--well))`;
      return html("td", { title, tint }, roomy && count(rows));
    };
    return html("tr", {}, header("row")(label, truth), confusion[truth].map(cell));
  };
  const top = html("tr", {}, html("td", { class: "corner" }), frame.classes.map(header("col")));
  return html(
    "table",
    { class: `${roomy ? "" : "tight"} ${fits ? "" : "dotted"}` },
    top,
    frame.classes.map(row),
  );
}

export function mountConfusion({ store, part }) {
  store.watch(["frame", "dark"], ({ frame, dark }) => {
    const scores = frame?.scores;
    part("confusion").hidden = !scores || scores.training === null || Boolean(frame.batch);
    if (part("confusion").hidden) return;
    const rows = scores.held_out === null ? "training" : "held-out";
    part("confusion").replaceChildren(
      heading("Confusion", `${rows}; true ↓ predicted →`),
      frame.classes.length > MOST_CLASSES
        ? note("Too many classes to show.")
        : matrix(scores.confusion, frame, dark),
    );
  });
}
