/** Stepping through the batches, adapting the model or the drawing to them, and their counts. */
import { button, choice, fold, heading, iconButton, note } from "./controls.js";
import { html, renderIf } from "./dom.js";
import { count, percent, several } from "./format.js";
import { tintOf } from "./theme.js";

function chooser({ session }, doc) {
  const ids = [null, ...doc.batches.map(({ id }) => id)];
  const at = ids.indexOf(doc.batch);
  const show = (id) => session.act("show_batch", { id: id || null });
  const step = (name, by) =>
    iconButton(name, name, `The ${name} batch`, () => show(ids.at((at + by) % ids.length)));
  const mark = (it) => (it.flags.length ? ` (${it.flags.join(", ")})` : "");
  const options = [
    ["", `${doc.source.name} (training)`],
    ...doc.batches.map((it) => [it.id, it.name + mark(it)]),
  ];
  const remove = () => session.act("remove_batch", { id: doc.batch });
  return html(
    "div",
    { class: "row" },
    step("previous", -1),
    choice("batch", options, doc.batch ?? "", show, "Batch"),
    step("next", 1),
    iconButton("remove-batch", "trash", "Remove this batch", remove, { disabled: !doc.batch }),
  );
}

/** One action for each batch, so that the page shows each as it is done. */
async function adaptEach(session, action, batches) {
  for (const { id } of batches) if ((await session.act(action, { id })).refusal) return;
}

function buttons({ session }, { doc, frame }, batch) {
  const adapt = (what, isPossible) => {
    const send = () => adaptEach(session, `adapt_${what}`, batch ? [batch] : doc.batches);
    return isPossible && button(`adapt-${what}`, `Adapt ${what}${batch ? "" : " to all"}`, send);
  };
  const restore = () => session.act("restore_batch", { id: batch.id });
  const isTrained = frame?.run.step > 0 && frame.has_model;
  if (!isTrained && !doc.shapes.length) return note("Draw or train, and then adapt to each batch.");
  return html(
    "div",
    { class: "row" },
    adapt("model", isTrained),
    adapt("drawing", doc.shapes.length > 0),
    (batch?.adapted || batch?.moved || batch?.labelled > 0) &&
      iconButton("restore", "reset", "Apply the model and the drawing as they are", restore),
  );
}

function classCounts(frame, dark) {
  const row = (attributes, name, ...cells) =>
    html(
      "div",
      attributes,
      name,
      cells.map((text) => html("span", {}, text)),
    );
  const one = ({ class: code, rows, rows_unadapted: before, share, low, high }) => {
    const label = frame.classes[code];
    const name = html("span", { class: "dot", tint: tintOf(label, frame, dark) }, label ?? "other");
    const unadapted = before === undefined ? "" : `. Before adapting: ${several(before, "row")}`;
    const title = `95% interval: ${percent(low)} to ${percent(high)}${unadapted}`;
    return row({ class: "entry", title }, name, count(rows), percent(share));
  };
  const help = "The share is corrected for the overlap of the classes";
  return html(
    "div",
    { class: "entries" },
    row({ class: "entry muted", title: help }, html("span", {}, "By the model"), "rows", "share"),
    frame.batch.classes.map(one),
  );
}

function report({ frame, dark, doc }, batch) {
  const { classes, moves = [], error } = frame?.batch ?? {};
  const flags = new Set(classes?.flatMap(({ flag }) => (flag ? flag.split(", ") : [])));
  const hasDrifted = flags.delete("drifted");
  const doubts = batch.flags.filter((it) => it !== "corrected");
  const warn = (text) => html("p", { class: "note warning" }, text);
  return [
    hasDrifted && warn("These rows have drifted from those that the model was made for."),
    flags.size > 0 && warn(`Check the model: ${[...flags].join(", ")}.`),
    doubts.length > 0 && warn(`Check the drawing: ${doubts.join(", ")}.`),
    classes && classCounts(frame, dark),
    error >= 0 && error !== null && note(`Error on this file's own labels: ${percent(error)}.`),
    moves.length > 0 && fold("model-moves", "How the model moved", moves.map(note)),
    batch.labelled > 0 &&
      note(`Adapting the model uses ${several(batch.labelled, "painted label")}.`),
    batch.notes.length > 0 && fold("drawing-moves", "How the drawing moved", batch.notes.map(note)),
    doc.shapes.length > 0 && note("Moving a shape here corrects it for this batch alone."),
  ];
}

export function mountBatches(app) {
  app.session.watchDocument(["frame", "dark"], (state) => {
    const { doc, frame } = state;
    const batch = doc.batches.find(({ id }) => id === doc.batch);
    const size = batch && frame?.batch ? several(frame.batch.rows, "row") : "";
    renderIf(
      app.part("batches"),
      doc.batches.length > 0 && [
        heading(
          "Batches",
          batch
            ? `${doc.batches.indexOf(batch) + 1} of ${doc.batches.length}, ${size}`
            : doc.batches.length,
        ),
        html(
          "div",
          { class: "fields" },
          chooser(app, doc),
          buttons(app, state, batch),
          batch && report(state, batch),
        ),
      ],
    );
  });
}
