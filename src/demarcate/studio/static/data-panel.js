/** Choosing the data: a file, a sample or a blank sheet; then its label, axes and held-out share. */
import { button, choice, field, fold, group, note, segments, textbox } from "./controls.js";
import { html, render } from "./dom.js";
import { count, title } from "./format.js";
import { icon } from "./icons.js";
import { startLabelling } from "./labelling.js";
import { read, readingField, wordFields } from "./opening.js";
import { question } from "./page.js";
import { hasAll, isFile } from "./toolbar.js";

const HELD_OUT = [0, 0.1, 0.25, 0.5, 0.9, 0.99];
const HELD_TOGETHER = {
  copies: "Some rows are copies of others. A row and its copies are held out together.",
  stretches: "Consecutive rows are alike, so whole stretches of them are held out together.",
  groups: "The rows of a group are held out together.",
};

function sourceRow(app, { catalog, doc }) {
  const { kind, name } = doc.source;
  const send = (sample) =>
    sample === "given" ? app.session.act("open_given") : app.session.act("open_sample", { sample });
  const open = (sample) => sample !== "upload" && send(sample);
  const own = [doc.given && ["given", doc.given], kind === "upload" && ["upload", name]];
  const options = [...own.filter(Boolean), ...catalog.samples, catalog.blank];
  return html(
    "div",
    { class: "row" },
    choice("sample", options, isFile(doc) ? kind : name, open, "Data"),
    button("open", [icon("open"), "Open"], () => app.part("file").click(), {
      title: "Open a data file, several batches or a sketch, or drop them on the page",
    }),
  );
}

function axisFields({ session }, { doc, catalog }, side) {
  const [shown, caption] = [doc.shown[side], ["Horizontal", "Vertical"][side]];
  const show = (axis) => session.act("show_axis", { side, axis });
  const scale = (kind, width) => session.act("show_scale", { side, kind, width: width || null });
  const kinds = catalog.scales.map((kind) => [kind, title(kind)]);
  const help = shown.scale === "arcsinh" ? "Cofactor" : "Decades that are nearly linear";
  const width = textbox(`width-${side}`, shown.width, (text) => scale(shown.scale, text), {
    class: "narrow",
    title: help,
    "aria-label": `${help}, ${["x", "y"][side]}`,
  });
  const kind = choice(`scale-${side}`, kinds, shown.scale, scale, `Scale of ${["x", "y"][side]}`);
  const scales = html("div", { class: "row" }, kind, shown.width !== null && width);
  const hasScales = isFile(doc) || doc.table.features > 2 || doc.shown.some((it) => !it.is_plain);
  return [
    field(caption, choice(`axis-${side}`, doc.axes, shown.name, show)),
    hasScales && html("div", { class: "field" }, html("span"), scales),
  ];
}

function leftOut({ session }, columns) {
  const use = (column, i) =>
    button(`use-column-${i}`, `Use ${column}`, () => session.act("use_column", { column }), {
      title: "Learn from this column. It should be known before the class is.",
    });
  return html("div", { class: "row wrapping" }, columns.map(use));
}

async function askAboutWords(app) {
  const { words: pairs } = (await app.session.ask("words")) ?? {};
  if (!pairs) return;
  if (!pairs.length) return app.session.say("No column of numbers has words in it.");
  const reading = { words: app.store.state.doc.source.reading.words };
  const text = "Give each word the number that it stands for. An empty field means a gap.";
  const buttons = [["read", "Read again"]];
  while (await question(app, "Words among numbers", text, wordFields(pairs, reading), buttons)) {
    if (await read(app, "read_again", { reading })) return;
  }
}

function fields(app, state) {
  const { doc } = state;
  const { table, source } = doc;
  const set = (option) => (value) => app.session.act("set_option", { option, value });
  const reread = (name) => (value) => read(app, "read_again", { reading: { [name]: value } });
  const known = [...new Set([table.label, ...table.columns].filter(Boolean))];
  const labels = table.columns.length || !table.label ? [...known, ["", "None"]] : known;
  const shares = HELD_OUT.map((share) => [share, share ? `${100 * share}% of rows` : "Nothing"]);
  const columns = [
    [
      true,
      table.many_columns < table.features
        ? `All but ${table.features - table.many_columns}`
        : `All ${table.features}`,
    ],
    [false, `These ${doc.few_columns}`],
  ];
  const leaveOut = (column) => column && app.session.act("leave_out", { column });
  const options = ["header", "decimal", "encoding", "na_label"];
  return [
    sourceRow(app, state),
    table.sheets.length > 1 &&
      field("Sheet", choice("sheet", table.sheets, table.sheets[0], reread("sheet"))),
    field("Label", choice("label", labels, table.label ?? "", reread("label"))),
    axisFields(app, state, 0),
    axisFields(app, state, 1),
    doc.undrawn && note(doc.undrawn),
    table.features > 2 &&
      group("Columns", segments("columns", columns, doc.all_columns, set("all_columns"))),
    table.features > 2 &&
      field("Leave out", choice("leave-out", [["", "Choose…"], ...table.used], "", leaveOut)),
    table.left_out.length > 0 && group("Left out", leftOut(app, table.left_out)),
    table.features > 2 &&
      doc.all_columns &&
      doc.classes.length > 0 &&
      note("The regions are a slice, with the other columns at their typical values."),
    field("Hold out", choice("held-out", shares, doc.held_out, set("held_out"))),
    doc.held_out > 0 && HELD_TOGETHER[table.grouping] && note(HELD_TOGETHER[table.grouping]),
    !doc.classes.length &&
      note("No label is set. Choose its column, label some rows, or draw around each group."),
    table.notes.map(note),
    isFile(doc) &&
      !table.is_fcs &&
      table.columns.length > 0 &&
      fold(
        "reading",
        "How the file is read",
        options.map((name) => readingField(name, source.reading[name], reread(name))),
        button("words", "Words among numbers…", () => askAboutWords(app)),
      ),
    hasAll(doc) &&
      html(
        "div",
        { class: "row adding" },
        isFile(doc) &&
          button(
            "add-batches",
            [icon("plus"), "Add batches"],
            () => app.part("batch-files").click(),
            {
              class: "quiet add",
              title: "More files with these columns, to adapt to and to count",
            },
          ),
        button("label-rows", [icon("edit"), "Label rows"], () => startLabelling(app), {
          class: "quiet add",
          title: "Label a few rows: to learn from, to check a count, or to review your labels",
        }),
      ),
  ];
}

export function mountDataPanel(app) {
  app.session.watchDocument([], (state) => {
    render(app.part("data-panel"), fields(app, state));
    app.part("rows").textContent = `${count(state.doc.table.rows)} rows`;
  });
}
