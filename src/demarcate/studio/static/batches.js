/** Stepping through the batches, adapting the model or the drawing to them, and their counts. */
import { button, choice, field, fold, heading, iconButton, note } from "./controls.js";
import { html, renderIf } from "./dom.js";
import { count, percent, several, title } from "./format.js";
import { newId } from "./session.js";
import { tintOf } from "./theme.js";

const warn = (text) => html("p", { class: "note warning" }, text);

function chooser({ session }, { doc, reviews }) {
  const ids = [null, ...doc.batches.map(({ id }) => id)];
  const at = ids.indexOf(doc.batch);
  const show = (id) => session.act("show_batch", { id: id || null });
  const step = (name, by) =>
    iconButton(name, name, `The ${name} batch`, () => show(ids.at((at + by) % ids.length)));
  const mark = (it) => {
    const { flags = [] } = reviews[it.review_key] ?? {};
    return flags.length ? ` (${flags.join(", ")})` : "";
  };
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

async function adaptEach(session, action, batches) {
  const group = newId();
  for (const { id } of batches) if ((await session.act(action, { id, group })).refusal) return;
}

function buttons({ session }, { doc, frame }, batch) {
  const adapt = (what, isDone) => {
    const left = (batch ? [batch] : doc.batches).filter((it) => !isDone(it));
    const text = left.length ? `Adapt ${what}${batch ? "" : " to all"}` : `${title(what)} adapted`;
    const send = () => adaptEach(session, `adapt_${what}`, left);
    return button(`adapt-${what}`, text, send, { disabled: !left.length });
  };
  const restore = () => session.act("restore_batch", { id: batch.id });
  const isTrained = frame?.run.step > 0 && frame.has_model;
  if (!isTrained && !doc.shapes.length) return note("Draw or train, and then adapt to each batch.");
  return html(
    "div",
    { class: "row" },
    isTrained && adapt("model", (it) => it.adapted),
    doc.shapes.length > 0 && adapt("drawing", (it) => it.follows),
    (batch?.adapted || batch?.follows || batch?.corrected.length > 0 || batch?.labelled > 0) &&
      iconButton("restore", "reset", "Apply the model and the drawing as they are", restore),
  );
}

function classCounts(frame, dark) {
  const isAdapted = "rows_unadapted" in frame.batch.classes[0];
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
    const interval = `95% interval: ${percent(low)} to ${percent(high)}`;
    const sizes = isAdapted ? [before, rows] : [rows];
    return row(
      { class: "entry", title: interval },
      name,
      ...sizes.map((it) => count(it)),
      percent(share),
    );
  };
  const titles = isAdapted ? ["before", "after"] : ["rows"];
  const help = "The share is corrected for the overlap of the classes";
  return html(
    "div",
    { class: "entries" },
    row(
      { class: "entry muted", title: help },
      html("span", {}, "By the model"),
      ...titles,
      "share",
    ),
    frame.batch.classes.map(one),
  );
}

/** Beside the training data: which batches need a look, and which its shapes do not reach. */
function overview({ session }, { doc, reviews }) {
  const waiting = doc.batches.filter((it) => it.follows && !reviews[it.review_key]).length;
  const one = ({ id, name, corrected, review_key }) => {
    const { problem } = reviews[review_key] ?? {};
    if (problem) {
      const remove = () => session.act("remove_batch", { id });
      return html(
        "div",
        { class: "row" },
        warn(problem),
        iconButton(`remove-${id}`, "trash", `Remove ${name}`, remove),
      );
    }
    const flags = reviews[review_key]?.flags?.filter((it) => it !== "corrected") ?? [];
    return [
      flags.length > 0 && warn(`Check ${name}: ${flags.join(", ")}.`),
      corrected.length > 0 && note(`${name} keeps its own ${corrected.join(", ")}.`),
    ];
  };
  const ofTraining = doc.batches
    .map((it) => reviews[it.review_key]?.training_warnings)
    .find(Boolean);
  return [
    Object.values(ofTraining ?? {}).map((text) => warn(`${doc.source.name}: ${text}`)),
    html("div", { class: "entries" }, doc.batches.map(one)),
    waiting > 0 && note(`Adapting the drawing: ${count(waiting)} to go…`),
  ];
}

function report({ session }, { frame, dark, doc, reviews }, batch) {
  const { id } = batch;
  const { classes, moves = [], error } = frame?.batch ?? {};
  const review = { flags: [], warnings: {}, moves: [], sheets: [], ...reviews[batch.review_key] };
  // These have a sentence of their own.
  const isDoubt = (flag) =>
    !["corrected", "drifted", ...Object.keys(review.warnings)].includes(flag);
  const flags = [...new Set(classes?.flatMap(({ flag }) => (flag ? flag.split(", ") : [])))];
  const check = (what, own) =>
    own.some(isDoubt) && warn(`Check the ${what}: ${own.filter(isDoubt).join(", ")}.`);
  const chooseSheet = (sheet) => session.act("choose_batch_sheet", { id, sheet });
  const drop = () => session.act("drop_corrections", { id });
  return [
    frame?.batch && note(`${batch.name}, ${several(frame.batch.rows, "row")}`),
    review.sheets.length > 1 &&
      field("Sheet", choice("batch-sheet", review.sheets, review.sheets[0], chooseSheet)),
    Object.values(review.warnings).map(warn),
    flags.includes("drifted") &&
      warn("These rows have drifted from those that the model was made for."),
    check("model", flags),
    check("drawing", review.flags),
    classes && classCounts(frame, dark),
    error >= 0 && error !== null && note(`Error on this file's own labels: ${percent(error)}.`),
    moves.length > 0 && fold("model-moves", "How the model moved", moves.map(note)),
    batch.labelled > 0 && note(`Adapting the model uses ${several(batch.labelled, "label")}.`),
    review.moves.length > 0 &&
      fold("drawing-moves", "How the drawing moved", review.moves.map(note)),
    batch.corrected.length > 0
      ? html(
          "div",
          { class: "row" },
          note(`Placed by hand for this batch: ${batch.corrected.join(", ")}.`),
          iconButton("drop-corrections", "close", "Drop these corrections", drop),
        )
      : doc.shapes.length > 0 && note("Moving a shape here corrects it for this batch alone."),
  ];
}

export function mountBatches(app) {
  app.session.watchDocument(["frame", "dark", "reviews"], (state) => {
    const { doc } = state;
    const batch = doc.batches.find(({ id }) => id === doc.batch);
    renderIf(
      app.part("batches"),
      doc.batches.length > 0 && [
        heading(
          "Batches",
          batch ? `${doc.batches.indexOf(batch) + 1} of ${doc.batches.length}` : doc.batches.length,
        ),
        html(
          "div",
          { class: "fields" },
          chooser(app, state),
          buttons(app, state, batch),
          batch ? report(app, state, batch) : overview(app, state),
        ),
      ],
    );
  });
}
