/** Choosing the data: a file, a sample or a blank sheet; then its label, axes and held-out share. */
import { button, choice, field, group, note, segments } from "./controls.js";
import { byId, html, render } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

const HELD_OUT = [0, 0.1, 0.25, 0.5, 0.9, 0.99];
const HELD_TOGETHER = {
  copies: "Some rows are copies of others. A row and its copies are held out together.",
  stretches: "Consecutive rows are alike, so whole stretches of them are held out together.",
  groups: "The rows of a group are held out together.",
};

/** New data starts without shapes or painted rows, so say how to get those back. */
function changeData(store, session, path, body) {
  const { settings, table } = store.state.doc;
  const text = "What you drew stays with the earlier data. Undo brings both back.";
  const notice = settings.shapes.length || table.painted ? { text } : null;
  return session.send(path, body, { notice });
}

async function openFile(store, session, file) {
  const refuse = (text) => store.set({ notice: { text: `${file.name} ${text}` } });
  const limit = store.state.catalog.upload_limit;
  if (file.size > limit) {
    return refuse(
      `is over the limit of ${limit / 2 ** 20} MiB. Open it with: demarcate studio FILE`,
    );
  }
  // A dropped folder fails here, and would otherwise look like a lost server.
  const bytes = await file.arrayBuffer().catch(() => null);
  if (!bytes) return refuse("cannot be read. Choose one data file.");
  if (/\.xml$/i.test(file.name)) {
    return refuse("cannot be shown here. See Gating-ML with: demarcate plot GATES DATA");
  }
  if (!/\.json$/i.test(file.name)) {
    const path = `upload?name=${encodeURIComponent(file.name)}`;
    return changeData(store, session, path, new Blob([bytes]));
  }
  const content = await new Response(bytes).json().catch(() => null);
  return session.send("sketch", { content });
}

function acceptFiles(store, session) {
  const take = ([file, ...others]) => {
    if (others.length) store.set({ notice: { text: "Drop one file at a time." } });
    else if (file) openFile(store, session, file);
  };
  byId("file").addEventListener("change", ({ target }) => {
    take(target.files);
    target.value = "";
  });
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    byId("drop").hidden = !event.dataTransfer.types.includes("Files");
  });
  byId("drop").addEventListener("dragleave", () => {
    byId("drop").hidden = true;
  });
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    byId("drop").hidden = true;
    take(event.dataTransfer.files);
  });
}

function sourceRow(store, session) {
  const { catalog, doc } = store.state;
  const open = (sample) => {
    store.set({ tool: sample === catalog.blank ? "paint" : "move" });
    if (sample) changeData(store, session, "sample", { name: sample });
  };
  const samples = [...catalog.samples, catalog.blank];
  const current = samples.includes(doc.table.name) ? doc.table.name : "";
  const options = current ? samples : [["", doc.table.name], ...samples];
  return html(
    "div",
    { class: "row" },
    choice("sample", options, current, open, "Data"),
    button("open", [icon("open"), "Open"], () => byId("file").click(), {
      title: "Open a data file or a sketch, or drop one on the page",
    }),
  );
}

function caption({ markers }, name) {
  return Object.hasOwn(markers, name) ? `${markers[name]} (${name})` : name;
}

function fields(store, session) {
  const { table, settings, slice, undrawn } = store.state.doc;
  const together = settings.held_out > 0 && HELD_TOGETHER[table.grouping];
  const set = (name) => (value) => session.edit((it) => Object.assign(it, { [name]: value }));
  const axis = (i, label) => {
    const choose = (name) =>
      session.edit(({ axes }) => (axes[1 - i] === name ? axes.reverse() : axes.splice(i, 1, name)));
    const options = table.numeric.map((name) => [name, caption(table, name)]);
    return field(label, choice(`axis-${i}`, options, settings.axes[i], choose));
  };
  const known = table.columns.length ? table.columns : [table.label].filter(Boolean);
  const labels = table.label ? known : [["", "Choose…"], ...known];
  const relabel = (name) => name && changeData(store, session, "label", { name });
  const shares = HELD_OUT.map((share) => [share, share ? `${100 * share}% of rows` : "Nothing"]);
  const columns = [
    [true, `All ${table.features.length}`],
    [false, "These 2"],
  ];
  return [
    sourceRow(store, session),
    field("Label", choice("label", labels, table.label ?? "", relabel)),
    axis(0, "Horizontal"),
    axis(1, "Vertical"),
    undrawn && note(undrawn),
    table.features.length > 2 &&
      group("Columns", segments("columns", columns, settings.all_columns, set("all_columns"))),
    slice && note("The plot is a slice, with the other columns at their typical values."),
    field("Hold out", choice("held-out", shares, settings.held_out, set("held_out"))),
    together && note(together),
    !table.label && note("No label is set. Choose its column, or add classes and draw them."),
    table.notes.map(note),
  ];
}

export function mountDataPanel(store, session) {
  acceptFiles(store, session);
  // A notice means that a choice was refused, so its control has to be put back.
  store.watch(["doc", "notice"], ({ doc }) => {
    render(byId("data-panel"), fields(store, session));
    byId("rows").textContent = `${count(doc.table.rows)} rows`;
  });
}
