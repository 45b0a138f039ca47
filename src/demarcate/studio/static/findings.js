/** What training has found out: the automatic choice's candidates, and the columns that matter. */
import { heading } from "./controls.js";
import { html, renderIf } from "./dom.js";
import { percent } from "./format.js";

function bar(name, amount, help, ...figures) {
  const cells = [name, ...figures].map((text) => html("span", {}, text));
  return html("div", { class: "entry bar", amount, title: help }, cells);
}

function candidateList({ candidates }, { labelled }) {
  const one = ({ name, error, log_loss, share }) => {
    const words = name.replace("cross_entropy", "cross-entropy");
    const help = `${words}. Log loss ${log_loss.toFixed(3)}${share ? `, ${percent(share)} of the blend` : ""}.`;
    return bar(words, share, help, percent(error));
  };
  const sorted = candidates.toSorted((a, b) => b.share - a.share || a.log_loss - b.log_loss);
  return [
    heading("Candidates", labelled ? "error, also on hard rows" : "cross-validated error"),
    html("div", { class: "entries" }, sorted.map(one)),
  ];
}

function importanceList(importances) {
  const one = ([name, share]) => bar(name, share / (importances[0][1] || 1), name, percent(share));
  return [
    heading("Columns", "importance, by shuffling each"),
    html("div", { class: "entries" }, importances.map(one)),
  ];
}

export function mountFindings({ store, part }) {
  store.watch(["frame"], ({ frame, doc }) => {
    const { run, importances } = frame && !frame.batch ? frame : {};
    renderIf(part("candidates"), run?.candidates.length > 0 && candidateList(run, doc));
    renderIf(
      part("importances"),
      run?.step > 0 && importances?.length > 0 && importanceList(importances),
    );
  });
}
