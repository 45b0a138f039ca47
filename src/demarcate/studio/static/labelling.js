/** Labelling the rows that the server asks for, one at a time, and what a check of them shows. */
import { button, heading, iconButton, note, segments, textbox } from "./controls.js";
import { html, renderIf, svg } from "./dom.js";
import { count, percent, several } from "./format.js";
import { tintOf } from "./theme.js";

const ANSWERS = ["label_row", "skip_row"];
const ADVICE = {
  learn: "The model learns from each label. Stop when the boundary is right.",
  check: "These rows are drawn at random, and nothing learns from them. Stop at any row.",
  review: "The least believable labels come first. Confirm or correct each.",
};

/** The row that is asked for. One whose answer is on its way is passed over, so no key waits. */
export function openQuestion({ doc, pending }) {
  const answered = pending.filter(({ name }) => ANSWERS.includes(name)).map(({ row }) => row);
  return doc.asking?.questions.find(({ row }) => !answered.includes(row));
}

/** The key of each class, if it has one. Classes that are all digits are their own keys. */
export function classKeys({ classes }) {
  const areDigits = classes.every((name) => /^\d$/.test(name));
  return areDigits ? classes : classes.slice(0, 9).map((_, i) => String(i + 1));
}

/** Give the open question's row a class, or with null skip it. */
export function answer({ store, session, part }, label) {
  const { asking, batch } = store.state.doc;
  const question = openQuestion(store.state);
  if (!question) return;
  const details = { row: question.row, purpose: asking.purpose, batch };
  part("overlay").focus({ preventScroll: true });
  if (label === null) session.act("skip_row", details);
  else session.act("label_row", { ...details, label });
}

export function stopLabelling({ store, session }) {
  store.set({ labelling: false });
  if (store.state.doc.asking) session.act("stop_asking");
}

function ask({ store, session, drawing, part }, purpose) {
  drawing.cancel();
  store.set({ labelling: true, simplified: null });
  part("overlay").focus({ preventScroll: true });
  return session.act("ask", { purpose });
}

/** Open the panel, and begin at once where rows can only be wanted to learn from. */
export function startLabelling(app) {
  const { doc } = app.store.state;
  if (doc.unlabelled && !doc.batch && !doc.shapes.length) ask(app, "learn");
  else app.store.set({ labelling: true });
}

function questionFields(app, state) {
  const { doc, dark } = state;
  const question = openQuestion(state);
  if (!question) {
    if (state.pending.length || state.stepping || !state.settled) return note("Choosing rows…");
    if (doc.asking.is_over) return note("No row is left to ask for.");
    return button("ask-more", "More rows", () => ask(app, doc.asking.purpose));
  }
  const { number, label, guess, reason, cells, place } = question;
  const keys = classKeys(doc.asking);
  const key = (text) => html("kbd", {}, text);
  const chip = (name, i) =>
    button(
      `answer-${name}`,
      [html("span", {}, name), keys[i] && key(keys[i])],
      () => answer(app, name),
      {
        class: "chip",
        tint: tintOf(name, doc, dark),
      },
    );
  const cell = (pair) =>
    html(
      "div",
      { class: "entry" },
      pair.map((it) => html("span", {}, it)),
    );
  const about = [label && `Labelled ${label}`, guess && `Guess: ${guess}`, reason];
  return [
    html("h3", { id: "asked-row", "aria-live": "polite" }, `Row ${count(number)}`),
    note(about.filter(Boolean).join(" · ")),
    place.includes(null) && note("It has a gap on these axes, so the plot cannot show it."),
    html(
      "div",
      { class: "row wrapping" },
      doc.asking.classes.map(chip),
      (!doc.batch || doc.asking.purpose === "check") &&
        textbox("answer-new", "", (name) => name && answer(app, name), {
          placeholder: "New class (N)",
          "aria-label": "A new class for this row",
        }),
      doc.asking.purpose !== "check" &&
        button("skip-row", ["Skip", key("S")], () => answer(app, null), { class: "quiet" }),
    ),
    html("div", { class: "entries cells" }, cells.map(cell)),
  ];
}

function checkTable({ frame, dark }) {
  const { classes, problem } = frame.check;
  if (problem) return html("p", { class: "note warning" }, problem);
  const row = (name, share, low, high) =>
    html(
      "div",
      { class: "entry" },
      name,
      html("span", {}, percent(share)),
      html("span", { class: "interval" }, `${percent(low)} to ${percent(high)}`),
    );
  const one = ({ label, share, low, high }) => {
    const name = html("span", { class: "dot", tint: tintOf(label, frame, dark) }, label);
    return row(name, share, low, high);
  };
  const [{ error, error_low, error_high }] = classes;
  return html(
    "div",
    { id: "checked", class: "entries" },
    heading("Checked shares", "95% interval", "h3"),
    classes.map(one),
    row(html("strong", {}, "Error"), error, error_low, error_high),
  );
}

function panel(app, state) {
  const { doc, frame } = state;
  const { asking, labelled, checked } = doc;
  const purposes = [
    ["learn", doc.batch ? "Settle" : "Learn"],
    ["check", "Check"],
    ...(doc.batch ? [] : [["review", "Review"]]),
  ];
  const tally = [labelled && several(labelled, "label"), checked && `${count(checked)} checked`];
  const drop = () => app.session.act("drop_labels");
  const isUntested = labelled > 0 && !doc.batch && frame?.scores?.held_out === null && !checked;
  return [
    heading("Labels", tally.filter(Boolean).join(", ")),
    html(
      "div",
      { class: "fields" },
      html(
        "div",
        { class: "row" },
        segments("ask", purposes, asking?.purpose, (purpose) => ask(app, purpose)),
        asking && button("stop-asking", "Done", () => stopLabelling(app), { title: "Stop (Esc)" }),
        !asking && labelled + checked > 0 && iconButton("drop-labels", "trash", "Drop them", drop),
      ),
      asking && [questionFields(app, state), note(ADVICE[asking.purpose])],
      frame?.check && checkTable(state),
      isUntested && note("Asked rows are hard ones, so they give no error. Check does."),
    ),
  ];
}

/** Ring the row that is asked for, and bring it into sight. */
function followQuestion({ store, part }) {
  let last;
  store.watch(["doc", "pending", "viewport"], (state) => {
    const { place = [null] } = openQuestion(state) ?? {};
    const { viewport } = state;
    if (place.includes(null)) return part("asked").replaceChildren();
    const [[cx, cy], isNew] = [viewport.toScreen(place), String(place) !== last];
    last = String(place);
    if (isNew && !(cx > 0 && cx < viewport.width && cy > 0 && cy < viewport.height)) {
      const [x, y] = viewport.center;
      return store.set({ viewport: viewport.panned([x - cx, y - cy]) });
    }
    const cross = `M${cx - 22} ${cy}h12m20 0h12M${cx} ${cy - 22}v12m0 20v12`;
    const ring = (kind) =>
      svg("g", { class: kind }, svg("circle", { cx, cy, r: 10 }), svg("path", { d: cross }));
    part("asked").replaceChildren(ring("halo"), ring("ring"));
  });
}

/** The page that has answered a round's last row asks for the next, once the model has followed. */
function followRounds(app) {
  let isAnswering = false;
  app.store.watch(["pending", "settled", "stepping"], (state) => {
    const { pending, settled, stepping, doc } = state;
    isAnswering ||= pending.some(({ name }) => ANSWERS.includes(name));
    if (!isAnswering || pending.length || !settled || stepping) return;
    isAnswering = false;
    if (!doc.asking || doc.asking.questions.length) return;
    app.session.act("ask", { purpose: doc.asking.purpose });
  });
}

export function mountLabelling(app) {
  followQuestion(app);
  followRounds(app);
  app.store.watch(["doc", "pending", "frame", "settled", "labelling", "dark"], (state) => {
    const { doc, labelling } = state;
    const isShown = labelling || doc.asking || doc.labelled + doc.checked > 0;
    renderIf(app.part("labelling"), isShown && panel(app, state));
  });
}
