/** Opening files, by button or by dropping them, and asking how to read one that is in doubt. */
import { choice, field, textbox } from "./controls.js";
import { question } from "./page.js";
import { newId } from "./session.js";

const CHOICES = {
  header: ["First line", { true: "Column names", false: "A row of data" }],
  decimal: ["Decimal mark", { point: "Point: 1.5", comma: "Comma: 1,5" }],
  na_label: ["Label NA", { class: "A class", gap: "No label" }],
  sheet: ["Sheet", {}],
};

/** A reading option's field, with any choices `found` in the file. `set` gets null for none. */
export function readingField(name, value, set, unset = "Automatic", found = undefined) {
  if (name === "encoding") {
    const attributes = { placeholder: "utf-8, gbk, cp1250…" };
    return field(
      "Encoding",
      textbox(name, value, (text) => set(text || null), attributes),
    );
  }
  const [caption, words] = CHOICES[name];
  const options = [["", unset], ...(found ?? Object.entries(words))];
  return field(
    caption,
    choice(name, options, String(value ?? ""), (text) => set(text || null)),
  );
}

/** A field for each pair of a column and a word in it. They set the `words` of a `reading`. */
export function wordFields(pairs, reading) {
  const known = (column, word) => reading.words?.find(([a, b]) => a === column && b === word)?.[2];
  const words = pairs.map(([column, word]) => [column, word, known(column, word) ?? null]);
  reading.words = words;
  return words.map((triple, i) => {
    const [column, word, value] = triple;
    const set = (text) => triple.splice(2, 1, text || null);
    return field(
      `“${word}” in ${column}`,
      textbox(`word-${i}`, value, set, { placeholder: "a gap" }),
    );
  });
}

/** Send an action that reads a file. If the server is in doubt about how, ask and send it again. */
export async function read(app, action, details, content) {
  const reading = { ...details.reading };
  for (;;) {
    const sent = { ...details, reading: structuredClone(reading) };
    const { refusal, choices, options } = await app.session.act(action, sent, content);
    const doubts = choices?.filter((name) => name !== "label") ?? [];
    if (!doubts.length) return !refusal;
    app.store.set({ notice: null });
    const fields = doubts.flatMap((name) => {
      const set = (value) => Object.assign(reading, { [name]: value });
      if (name === "words") return wordFields(options.words, reading);
      return readingField(name, reading[name], set, "Choose…", options[name]);
    });
    const buttons = [["read", "Open"]];
    if (!(await question(app, "How is this file read?", refusal, fields, buttons))) return false;
  }
}

async function openOne(app, file, asBatch, group) {
  const { store, session } = app;
  const limit = store.state.catalog.upload_limit;
  if (file.size > limit) {
    const advice = "Open it with: demarcate studio FILE";
    return session.say(`${file.name} is over the limit of ${limit / 2 ** 20} MiB. ${advice}`);
  }
  // A dropped folder fails here, and would otherwise look like a lost server.
  const content = await file.arrayBuffer().catch(() => null);
  if (!content) return session.say(`${file.name} cannot be read. Choose data files.`);
  const details = { file: file.name, group };
  if (isSketch(file)) return !(await session.act("open_sketch", details, content)).refusal;
  if (!asBatch) return read(app, "open_file", details, content);
  const { header, decimal, encoding, na_label } = store.state.doc.source.reading;
  const reading = { header, decimal, encoding, na_label };
  return read(app, "add_batch", { ...details, id: newId(), reading }, content);
}

const isSketch = ({ name }) => /\.(json|xml|wsp)$/i.test(name);

/** Of several data files, the first by name is the data and the others are batches. */
async function openAll(app, files, asBatches) {
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const sorted = [...files].sort((a, b) => isSketch(a) - isSketch(b) || byName(a.name, b.name));
  const [messages, group] = [[], newId()];
  for (const [i, file] of sorted.entries()) {
    const opened = await openOne(app, file, asBatches || i > 0, group);
    messages.push(app.store.state.notice?.text);
    if (!opened && !asBatches && !i) break;
  }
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
