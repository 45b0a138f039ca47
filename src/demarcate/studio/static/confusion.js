/** The confusion matrix: a row for each true class, shaded by the share that goes to each column. */
import { note } from "./controls.js";
import { byId, html } from "./dom.js";
import { count } from "./format.js";
import { tintOf } from "./theme.js";

const MOST_CLASSES = 30;
const MOST_WITH_NUMBERS = 6;

function matrix(confusion, table, dark) {
  const roomy = table.classes.length <= MOST_WITH_NUMBERS;
  const tints = table.classes.map((label) => tintOf(label, table, dark));
  const heading = (scope) => (label, i) =>
    html("th", { scope, title: label, tint: tints[i] }, (roomy || scope === "row") && label);
  const row = (label, truth) => {
    const total = confusion[truth].reduce((sum, rows) => sum + rows) || 1;
    const cell = (rows, guess) => {
      const color = guess === truth ? "var(--right)" : "var(--wrong)";
      const strength = rows && Math.round(5 + 50 * Math.sqrt(rows / total));
      const title = `${count(rows)} of class ${label} taken for ${table.classes[guess]}`;
      const tint = `color-mix(in srgb, ${color} ${strength}%, var(--well))`;
      return html("td", { title, tint }, roomy && count(rows));
    };
    return html("tr", {}, heading("row")(label, truth), confusion[truth].map(cell));
  };
  const top = html("tr", {}, html("td", { class: "corner" }), table.classes.map(heading("col")));
  return html("table", { class: roomy ? "" : "tight" }, top, table.classes.map(row));
}

export function mountConfusion(store) {
  store.watch(["frame", "dark"], ({ frame, doc, dark }) => {
    const scores = frame?.scores;
    const classes = doc.table.classes.length;
    byId("confusion").hidden = scores?.confusion.length !== classes || scores.training === null;
    if (byId("confusion").hidden) return;
    const rows = scores.held_out === null ? "training" : "held-out";
    byId("confusion").replaceChildren(
      html("h2", {}, "Confusion", html("small", {}, `${rows}; true ↓ predicted →`)),
      classes > MOST_CLASSES
        ? note("Too many classes to show.")
        : matrix(scores.confusion, doc.table, dark),
    );
  });
}
