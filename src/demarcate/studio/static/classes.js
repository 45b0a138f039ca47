/** The classes to draw with: choosing, adding, renaming and removing one. */
import { button, field, iconButton, textbox } from "./controls.js";
import { html, render } from "./dom.js";
import { question } from "./page.js";
import { tintOf } from "./theme.js";
import { isFile } from "./toolbar.js";

async function renameOrRemove(app, label) {
  const input = textbox("class-name", label, () => {});
  const text =
    "The name of another class joins the two. If you remove it, its rows and shapes stay " +
    "without a class, and its painted rows go.";
  const buttons = [
    ["remove-class", "Remove"],
    ["rename-class", "Rename"],
  ];
  const answer = await question(app, `The class ${label}`, text, [field("Name", input)], buttons);
  const to = answer === "rename-class" ? input.value.trim() : null;
  if (!answer || to === "") return;
  await app.session.act("rename_class", { label, to });
  if (app.store.state.doc.classes.includes(to)) app.store.set({ label: to });
}

function chips(app, { doc, label: chosen, dark }) {
  const { store, session } = app;
  const chip = (label) =>
    button(
      `class-${label ?? ""}`,
      html("span", {}, label ?? "No class"),
      () => store.set({ label }),
      {
        class: "chip",
        title: label
          ? `Draw with the class ${label}`
          : "Draw a shape that only holds or counts rows",
        tint: tintOf(label, doc, dark),
        "aria-pressed": String(label === chosen),
      },
    );
  const add = async (label) => {
    if (label) await session.act("add_class", { label });
    if (store.state.doc.classes.includes(label)) store.set({ label });
  };
  const edit = () => renameOrRemove(app, chosen);
  const attributes = { class: isFile(doc) ? "quiet" : "quiet shy" };
  return [
    doc.classes.length > 0 && (doc.table.is_fcs || !doc.is_unnested) && chip(null),
    doc.classes.map(chip),
    textbox("new-class", "", add, { placeholder: "+ class", "aria-label": "Add a class" }),
    chosen &&
      iconButton("edit-class", "edit", `Rename or remove the class ${chosen}`, edit, attributes),
  ];
}

export function mountClasses(app) {
  const { store, part } = app;
  store.watch(["doc"], ({ doc, label }) => {
    const stays =
      doc.classes.includes(label) || (label === null && (doc.table.is_fcs || !doc.is_unnested));
    if (!stays) store.set({ label: doc.classes[0] ?? null });
  });
  store.watch(["doc", "label", "dark"], (state) => render(part("classes"), chips(app, state)));
}
