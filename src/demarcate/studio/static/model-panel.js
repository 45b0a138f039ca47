/** Choosing the model and its start. */
import { choice, field, fold, group, iconButton, note, segments, textbox } from "./controls.js";
import { html, render } from "./dom.js";
import { title } from "./format.js";
import { partition, settingFields } from "./setting-fields.js";

const MAX_LAYERS = 6;
const ALWAYS_SHOWN = ["hidden", "activation", "components", "covariance", "effort", "single"];

function layerEditor(session, layers) {
  const width = (units, layer) => {
    const attributes = { type: "number", min: 1, "aria-label": `Units in layer ${layer + 1}` };
    const set = (text) => session.act("set_layer", { layer, width: text });
    return textbox(`layer-${layer}`, units, set, attributes);
  };
  const [add, drop] = ["add_layer", "remove_layer"].map((action) => () => session.act(action));
  return html(
    "div",
    { class: "layers", name: "layers" },
    layers.length ? layers.map(width) : html("span", {}, "None: linear"),
    iconButton("fewer", "minus", "Remove a layer", drop, { disabled: !layers.length }),
    iconButton("more", "plus", "Add a layer", add, { disabled: layers.length >= MAX_LAYERS }),
  );
}

function startChooser({ store, session }, { doc, catalog }) {
  const { model, starts } = doc.classifier;
  const options = Object.entries(catalog.starts)
    .filter(([, { family }]) => family === model)
    .map(([name]) => [name, title(name, catalog.captions)]);
  if (model === "auto") options.push(["", "Rows"]);
  const choose = (name) => {
    const drawn = name === "drawing";
    if (drawn && !doc.shapes.length) store.set({ tool: "polygon" });
    session.act("choose_start", { start: drawn ? null : name, drawn });
  };
  const chosen = doc.drawn ? "drawing" : (starts[model]?.name ?? "");
  const elsewhere = (value) => session.act("set_option", { option: "otherwise", value });
  const backgrounds = [["", doc.is_unnested ? "Nearest shape" : "No class"], ...doc.classes];
  const outside = choice("otherwise", backgrounds, doc.otherwise ?? "", elsewhere);
  const naming = doc.classes.length
    ? "No shape has a class yet. Select one, and choose its class under the plot."
    : "Train makes a class of each shape, and fits Gaussians to it.";
  const lack = doc.shapes.length ? naming : "Nothing is drawn yet. Outline a class on the plot.";
  return [
    group("Start", segments("start", [...options, ["drawing", "Drawing"]], chosen, choose)),
    doc.starts_drawn && field("Elsewhere", outside, "The class outside every shape"),
    doc.drawn && !doc.starts_drawn && note(lack),
  ];
}

function fields(app, state) {
  const { doc, catalog } = state;
  const { model, values, starts, seed, layers } = doc.classifier;
  const drawn = doc.starts_drawn;
  const stopsEarly = values.early_stopping === "true";
  const applies = {
    pull: drawn,
    relevance: !drawn,
    basis: !drawn,
    frequency: !drawn && values.basis === "fourier",
    validation_fraction: stopsEarly,
    patience: stopsEarly,
  };
  const captions = {
    scale: "Scale inputs",
    single: "One model",
    components: drawn ? "Extra" : undefined,
  };
  const settings = catalog.models[model].settings
    .filter(({ name }) => applies[name] ?? true)
    .map((it) => ({ ...it, caption: captions[it.name] }));
  const [main, more] = partition(settings, ALWAYS_SHOWN);
  const modelField = settingFields(app, values, "model");
  const start = !drawn && starts[model];
  const startFields = (start ? catalog.starts[start.name].settings : [])
    .map((it) => (it.name === "scale" ? { ...it, caption: "Start's scale" } : it))
    .map(settingFields(app, start?.values, "start"));
  const editor = group(drawn ? "Extra units" : "Layers", layerEditor(app.session, layers));
  const models = Object.keys(catalog.models).map((name) => [name, title(name, catalog.captions)]);
  const setSeed = (text) => app.session.act("set_value", { setting: "seed", text });
  return [
    segments("model", models, model, (name) => app.session.act("choose_model", { model: name })),
    main.map((it) => (it.name === "hidden" ? editor : modelField(it))),
    startChooser(app, state),
    fold(
      "model",
      "More settings",
      startFields,
      more.map(modelField),
      field("Seed", textbox("seed", seed, setSeed, { type: "number" })),
    ),
  ];
}

export function mountModelPanel(app) {
  app.session.watchDocument([], (state) => render(app.part("model-panel"), fields(app, state)));
}
