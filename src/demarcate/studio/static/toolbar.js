/** The tools, the classes to draw with, undo and redo, and the hint under the plot. */
import { button } from "./controls.js";
import { byId, html, render } from "./dom.js";
import { title } from "./format.js";
import { icon } from "./icons.js";
import { tintOf } from "./theme.js";

export const TOOLS = [
  { name: "move", key: "v", hint: "Drag to pan and scroll to zoom, or pick a tool and draw." },
  { name: "polygon", key: "p", hint: "Click each corner, then the first one again. Esc cancels." },
  { name: "ellipse", key: "e", hint: "Drag across some points. The handles rotate the ellipse." },
  { name: "line", key: "l", hint: "Drag a line. The class lies on the side of its arrow." },
  { name: "paint", key: "b", hint: "Click for one point, or drag to scatter many." },
];

export function chooseTool(store, drawing, tool) {
  drawing.cancel();
  store.set({ tool });
}

function classChips(store, session, { doc, label: chosen, dark }) {
  const chip = (label) =>
    button(`class-${label}`, html("span", {}, label), () => store.set({ label }), {
      class: "chip",
      title: `Draw with the class ${label}`,
      tint: tintOf(label, doc.table, dark),
      "aria-pressed": String(label === chosen),
    });
  const add = async ({ target }) => {
    const name = target.value.trim();
    const added = name && (await session.send("class", { name }));
    if (added?.table.classes.includes(name)) store.set({ label: name });
  };
  const attributes = { name: "new-class", placeholder: "+ class", "aria-label": "Add a class" };
  return [doc.table.classes.map(chip), html("input", { ...attributes, onchange: add })];
}

function hint({ tool, doc, dense, invalid, draft, corners }) {
  if (invalid && draft && !corners.length)
    return [html("span", { class: "invalid", title: invalid }, invalid)];
  const hollow = doc.settings.held_out > 0 ? "Hollow points are held out." : "";
  const key = dense ? "Shown as a density. Zoom in for points." : hollow;
  const advice =
    tool === "move" && doc.slice ? doc.slice : TOOLS.find((it) => it.name === tool).hint;
  return [html("span", { title: advice }, advice), html("span", {}, key)];
}

export function mountToolbar(store, session, drawing) {
  store.watch(["tool"], ({ tool }) => {
    const one = ({ name, key }) =>
      button(
        name,
        [icon(name), html("span", {}, title(name))],
        () => chooseTool(store, drawing, name),
        {
          title: `${title(name)} (${key.toUpperCase()})`,
          "aria-pressed": String(name === tool),
        },
      );
    render(byId("tools"), TOOLS.map(one));
    byId("overlay").dataset.tool = tool;
  });
  store.watch(["doc", "label", "dark"], (state) =>
    render(byId("classes"), classChips(store, session, state)),
  );
  store.watch(["tool", "doc", "dense", "invalid", "draft"], (state) =>
    render(byId("hint"), hint(state)),
  );
  for (const direction of ["undo", "redo"]) {
    store.watch(["doc"], ({ doc }) => {
      byId(direction).disabled = !doc[`can_${direction}`];
    });
    byId(direction).addEventListener("click", () => {
      drawing.cancel();
      session.send(direction);
    });
  }
}
