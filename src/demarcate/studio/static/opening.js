/** Opening files, by button or by dropping them, and asking how to read one that is in doubt. */
import { choice, field, textbox } from "./controls.js";
import { question } from "./page.js";
import { newId } from "./session.js";

const CHOICES = {
  header: ["First line", { true: "Column names", false: "A row of data" }],
  decimal: ["Decimal mark", { point: "Point: 1.5", comma: "Comma: 1,5" }],
  na_label: ["Label NA", { class: "A class", gap: "No label" }],
};

/** The field of one of the reading options. `set` gets null for "as the file suggests". */
export function readingField(name, value, set, unset = "Automatic") {
  if (name === "encoding") {
    const attributes = { placeholder: "utf-8, gbk, cp1250…" };
    return field(
      "Encoding",
      textbox(name, value, (text) => set(text || null), attributes),
    );
  }
  const [caption, words] = CHOICES[name];
  const options = [["", unset], ...Object.entries(words)];
  return field(
    caption,
    choice(name, options, String(value ?? ""), (text) => set(text || null)),
  );
}

/** Send an action that reads a file. If the server is in doubt about how, ask and send it again. */
export async function read(app, action, details, content) {
  const reading = { ...details.reading };
  for (;;) {
    const answer = await app.session.act(action, { ...details, reading: { ...reading } }, content);
    const doubts = answer.choices?.filter((name) => name !== "label") ?? [];
    if (!doubts.length) return !answer.refusal;
    app.store.set({ notice: null });
    const set = (name) => (value) => Object.assign(reading, { [name]: value });
    const fields = doubts.map((name) => readingField(name, reading[name], set(name), "Choose…"));
    const buttons = [["read", "Open"]];
    if (!(await question(app, "How is this file read?", answer.refusal, fields, buttons)))
      return false;
  }
}

/** New data starts without shapes, painted rows or batches, so say how to get those back. */
export async function changeData({ store, session }, send) {
  const work = ({ shapes, table, batches }) => shapes.length + table.painted + batches.length;
  const before = work(store.state.doc);
  const done = await send();
  if (before && !work(store.state.doc) && !store.state.notice) {
    session.say("What you drew stays with the earlier data. Undo brings both back.");
  }
  return done;
}

async function openOne(app, file, asBatch) {
  const { store, session } = app;
  const limit = store.state.catalog.upload_limit;
  if (file.size > limit) {
    const advice = "Open it with: demarcate studio FILE";
    return session.say(`${file.name} is over the limit of ${limit / 2 ** 20} MiB. ${advice}`);
  }
  // A dropped folder fails here, and would otherwise look like a lost server.
  const content = await file.arrayBuffer().catch(() => null);
  if (!content) return session.say(`${file.name} cannot be read. Choose data files.`);
  const details = { file: file.name };
  if (isSketch(file)) return !(await session.act("open_sketch", details, content)).refusal;
  if (!asBatch) return changeData(app, () => read(app, "open_file", details, content));
  const { header, decimal, encoding, na_label } = store.state.doc.source.reading;
  const reading = { header, decimal, encoding, na_label };
  return read(app, "add_batch", { ...details, id: newId(), reading }, content);
}

const isSketch = ({ name }) => /\.(json|xml|wsp)$/i.test(name);

/** Of several data files, the first by name is the data and the others are batches. */
async function openAll(app, files, asBatches) {
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const sorted = [...files].sort((a, b) => isSketch(a) - isSketch(b) || byName(a.name, b.name));
  const messages = [];
  for (const [i, file] of sorted.entries()) {
    const opened = await openOne(app, file, asBatches || i > 0);
    messages.push(app.store.state.notice?.text);
    if (!opened && !asBatches && !i) break;
  }
  if (!asBatches && sorted.length > 1) await app.session.act("show_batch", { id: null });
  const text = [...new Set(messages.filter(Boolean))].join(" ");
  if (text) app.session.say(text);
}

export function mountOpening(app) {
  const { root, part } = app;
  for (const id of ["file", "batch-files"]) {
    part(id).addEventListener("change", ({ target }) => {
      openAll(app, target.files, id === "batch-files");
      target.value = "";
    });
  }
  root.addEventListener("dragover", (event) => {
    event.preventDefault();
    part("drop").hidden = !event.dataTransfer.types.includes("Files");
  });
  part("drop").addEventListener("dragleave", () => {
    part("drop").hidden = true;
  });
  root.addEventListener("drop", (event) => {
    event.preventDefault();
    part("drop").hidden = true;
    openAll(app, event.dataTransfer.files, false);
  });
}
