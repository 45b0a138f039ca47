/** The downloads, and the Python script and the command that repeat the run. */
import { button, listing } from "./controls.js";
import { html, render, renderIf } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { leavingButtons } from "./page.js";

/** Each file's name, caption and description, and whether it can be had; null hides it. */
function files({ doc, frame }) {
  const [model, drawn] = [Boolean(frame.has_model), doc.shapes.length > 0];
  const gates = (drawn && (!doc.is_unnested || doc.table.is_fcs)) || null;
  const batches = doc.batches.length > 0;
  const isCounted = drawn || (model && frame.run.step > 0);
  const isStudy = (isCounted && (batches || doc.table.is_fcs)) || null;
  return [
    ["model.json", "Model", "For demarcate predict, export and load", model],
    ["sketch.json", "Sketch", "The drawing, to start other fits from", drawn],
    ["predictions.csv", "Predictions", "Every row, with its probabilities", model],
    [
      "held-out.csv",
      "Held-out rows",
      "With their predictions",
      model && frame.scores.held_out !== null,
    ],
    ["figure.png", "Figure", "The regions over the rows", model],
    ["figure.svg", "Vector figure", "The same, for print", model],
    ["gates.xml", "Gating-ML", "The drawing, for other programs", gates],
    [
      "gates.wsp",
      "FlowJo workspace",
      "Each file with its own gates",
      (drawn && doc.table.is_fcs) || null,
    ],
    ["gates.png", "Figure of the gates", "A panel for each parent", gates],
    [
      "shape-counts.csv",
      "Counts of shapes",
      "A row for each file and shape",
      gates || (batches && drawn) || null,
    ],
    [
      "class-counts.csv",
      "Counts of classes",
      "By the model, for each file",
      (batches && model && frame.run.step > 0) || null,
    ],
    ["medians.csv", "Medians", "The counts, with each column's median", isStudy],
    ["report.html", "Report", "Every file's counts, flags and gates", isStudy],
    ["labels.csv", "Labels", "Yours, for --label-file", doc.labelled > 0 || null],
    ["check.csv", "Checked rows", "For demarcate count --checked", doc.checked > 0 || null],
  ].filter(([, , , isReady]) => isReady !== null);
}

/** The server gives a file only if its state is still the `version` that this page shows. */
function downloadButton(session, version, name, text, attributes) {
  const download = async ({ currentTarget: pressed }) => {
    pressed.ariaBusy = true;
    const content = await session.ask("download", { name, version });
    pressed.ariaBusy = null;
    if (!content) return;
    const href = URL.createObjectURL(new Blob([content]));
    html("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  };
  return button(name, text, download, attributes);
}

function summary({ frame, doc }) {
  const batch = doc.batches.find(({ id }) => id === doc.batch);
  const where = batch ? ` The files are for the batch ${batch.name}, as the plot shows it.` : "";
  const model = `${frame.summary}, at step ${count(frame.run.step)}.`;
  return (frame.has_model ? model : "There is no model yet.") + where;
}

async function fill(app, state) {
  const { session, part } = app;
  const { version } = state.frame;
  const tile = ([name, caption, about, isReady]) => {
    const text = [html("strong", {}, icon("download"), caption), html("span", {}, about)];
    return downloadButton(session, version, name, text, { disabled: !isReady });
  };
  render(part("taken"), summary(state));
  render(part("files"), files(state).map(tile));
  const saved = html("span", {}, `Your work is saved as it changes, in ${state.saved_in}.`);
  renderIf(part("saving"), state.saved_in && [saved, leavingButtons(app)]);
  const isRepeatable = !state.doc.batch && !state.playing && !state.frame.run.is_idle;
  const repeat = isRepeatable && (await session.request("repeat", { version }));
  if (version !== app.store.state.version) return;
  const input = (name) =>
    downloadButton(session, version, name, [icon("download"), name], { name: `input-${name}` });
  const what = state.frame.run.is_renamed
    ? "anew with the renamed classes, and so may end slightly otherwise"
    : "the same model to its last step";
  const advice = `Each of these trains ${what}. Run it in a folder with`;
  renderIf(
    part("repeat"),
    repeat.python && [
      html("h3", {}, "Repeat this run"),
      html("p", { class: "row" }, advice, repeat.inputs.map(input)),
      listing("python", "Python", repeat.python),
      listing("command", "Command", repeat.command),
    ],
  );
}

export function mountDownloads(app) {
  const { store, session, drawing, part } = app;
  part("take-away").addEventListener("click", async () => {
    drawing.cancel();
    session.act("pause");
    await fill(app, await store.until(["settled"], ({ settled }) => settled));
    if (!part("downloads").open) part("downloads").showModal();
    if (store.state.settled) fill(app, store.state);
  });
  store.watch(["frame", "settled"], (state) => {
    if (state.settled && part("downloads").open) fill(app, state);
  });
}
