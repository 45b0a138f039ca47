/** The tree of all shapes, wherever they are drawn, with the rows that each holds. */
import { button, heading, iconButton, note } from "./controls.js";
import { html, renderIf } from "./dom.js";
import { count, percent } from "./format.js";
import { showRule } from "./rules.js";
import { tintOf } from "./theme.js";

function branches(app, state, parent, depth) {
  const { doc, counts, unadapted, selected, dark } = state;
  const { store, session, drawing } = app;
  const entry = ({ id, name, kind, label, features }) => {
    const show = async () => {
      drawing.cancel();
      await session.act("show_shape", { id });
      store.set({ selected: id });
    };
    const where = features ? ` on ${features.join(" and ")}` : "";
    const [rows, before, among] = [counts?.[id], unadapted?.[id], counts?.[parent ?? ""]];
    return html(
      "div",
      { class: parent === doc.within && drawing.shown(id) ? "entry" : "entry elsewhere" },
      button(`show-${id}`, html("span", {}, name), show, {
        class: "chip",
        title: `${name}: ${kind}${where}${label ? `, class ${label}` : ""}. Click to show it.`,
        tint: tintOf(label, doc, dark),
        amount: depth,
        "aria-pressed": String(id === selected),
      }),
      html(
        "span",
        {},
        rows === undefined ? "" : count(rows),
        before !== undefined &&
          before !== rows &&
          html("small", { title: "Before adapting" }, `was ${count(before)}`),
      ),
      html("span", {}, percent(rows >= 0 && among ? rows / among : null)),
      insideButton(app, doc, id, `Show only the rows in ${name}, and draw within it`),
    );
  };
  return doc.shapes
    .filter((it) => it.parent === parent)
    .flatMap((it) => [entry(it), ...branches(app, state, it.id, depth + 1)]);
}

function insideButton({ session }, doc, id, help) {
  const pressed = { "aria-pressed": String(id === doc.within) };
  return iconButton(
    `inside-${id}`,
    "inside",
    help,
    () => session.act("show_inside", { id }),
    pressed,
  );
}

export function mountShapeList(app) {
  app.store.watch(["doc", "counts", "selected", "dark"], (state) => {
    const { doc, counts } = state;
    const all = html(
      "div",
      { class: "entry muted" },
      html("span", {}, "All rows"),
      html("span", {}, counts ? count(counts[""]) : ""),
      html("span"),
      insideButton(app, doc, null, "Show all rows"),
    );
    const hasClasses = doc.shapes.some(({ label }) => label);
    const canRefine = doc.has_labels && !doc.batch;
    const refine = button("refine", "Refine", () => app.session.act("refine_drawing"), {
      title: "Move the unlocked shapes to fit the labelled training rows",
    });
    const rule = button("rule", "Copy the rule…", () => showRule(app));
    renderIf(
      app.part("shape-list"),
      doc.shapes.length > 0 && [
        heading("Shapes", "rows, and share of the parent's"),
        html("div", { class: "entries" }, all, branches(app, state, null, 0)),
        doc.table.painted > 0 && !doc.batch && note("Painted rows are not counted."),
        hasClasses && html("div", { class: "row" }, canRefine && refine, rule),
      ],
    );
  });
}
