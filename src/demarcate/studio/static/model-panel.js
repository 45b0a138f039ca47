/** Choosing the model and its start. */
import {
  choice,
  field,
  group,
  iconButton,
  moreSettings,
  note,
  segments,
  textbox,
} from "./controls.js";
import { byId, html, render } from "./dom.js";
import { title } from "./format.js";
import { partition, settingFields } from "./setting-fields.js";

const MODELS = [
  ["network", "Network"],
  ["mixture", "Gaussians"],
];
const STAGES = { network: [{ name: "lbfgs" }], mixture: [{ name: "em" }] };
const MAX_LAYERS = 6;
const ALWAYS_SHOWN = ["hidden", "activation", "components", "covariance"];
/** Where the name of a setting is not a good caption. */
const CAPTIONS = {
  l2: "Weight decay",
  pull: "Drawing's pull",
  scale: "Scale inputs",
  early_stopping: "Stop early",
  frozen: "Freeze",
  dtype: "Precision",
  basis: "Extra inputs",
};
const START_CAPTIONS = { scale: "Start's scale", bias_mean: "Mean bias" };

function layerEditor({ values }, change) {
  const parse = (text) => text.split(",").filter(Number);
  const edit = (alter) =>
    change((it) => {
      const widths = parse(it.values.hidden);
      alter(widths);
      it.values.hidden = widths.join() || "none";
    });
  const hidden = parse(values.hidden);
  const width = (units, i) => {
    const attributes = { type: "number", min: 1, "aria-label": `Units in layer ${i + 1}` };
    return textbox(`layer-${i}`, units, (text) => edit((it) => it.splice(i, 1, text)), attributes);
  };
  const add = () => edit((it) => it.push(it.at(-1) ?? 8));
  const drop = () => edit((it) => it.pop());
  return html(
    "div",
    { class: "layers" },
    hidden.length ? hidden.map(width) : html("span", {}, "None: linear"),
    iconButton("fewer", "minus", "Remove a layer", drop, { disabled: !hidden.length }),
    iconButton("more", "plus", "Add a layer", add, { disabled: hidden.length >= MAX_LAYERS }),
  );
}

function startChooser(store, session, drawn) {
  const { settings, table, otherwise } = store.state.doc;
  const { model, starts } = settings.classifier;
  const options = Object.entries(store.state.catalog.starts)
    .filter(([, { family }]) => family === model)
    .map(([name]) => [name, title(name)]);
  const choose = (name) => {
    if (!name && !store.state.doc.settings.shapes.length) store.set({ tool: "polygon" });
    session.edit((it) => {
      it.drawn = !name;
      if (name && name !== starts[model].name) it.classifier.starts[model] = { name };
    });
  };
  const chosen = settings.drawn ? "" : starts[model].name;
  const elsewhere = (label) => session.edit((it) => Object.assign(it, { otherwise: label }));
  const backgrounds = [["", "Nearest shape"], ...table.classes];
  const outside = choice("otherwise", backgrounds, otherwise ?? "", elsewhere);
  return [
    group("Start", segments("start", [...options, ["", "Drawing"]], chosen, choose)),
    drawn && field("Elsewhere", outside, "The class outside every shape"),
    settings.drawn && !drawn && note("Nothing is drawn yet. Outline a class on the plot."),
  ];
}

function fields(store, session) {
  const { doc, catalog } = store.state;
  const { classifier, shapes } = doc.settings;
  const { model, values, starts, seed } = classifier;
  const change = (alter) => session.edit((settings) => alter(settings.classifier));
  const drawn = doc.settings.drawn && shapes.length > 0;
  const stopsEarly = values.early_stopping === "true";
  const applies = {
    pull: drawn,
    relevance: !drawn,
    basis: !drawn,
    frequency: !drawn && values.basis === "fourier",
    validation_fraction: stopsEarly,
    patience: stopsEarly,
  };
  const captions = { ...CAPTIONS, components: drawn ? "Extra" : "Per class" };
  const settings = catalog.models[model].settings
    .filter(({ name }) => applies[name] ?? true)
    .map((it) => ({ ...it, caption: captions[it.name] }));
  const [main, more] = partition(settings, ALWAYS_SHOWN);
  const modelField = settingFields(values, (alter) => change((it) => alter(it.values)));
  const changeStart = (alter) => change((it) => alter(it.starts[model].values));
  const startField = settingFields(starts[model].values, changeStart, "-start");
  const startSettings = drawn ? [] : catalog.starts[starts[model].name].settings;
  const layers = group(drawn ? "Extra units" : "Layers", layerEditor(classifier, change));
  const choose = (name) =>
    change((it) => it.model === name || Object.assign(it, { model: name, stages: STAGES[name] }));
  const setSeed = (value) => change((it) => Object.assign(it, { seed: value }));
  return [
    segments("model", MODELS, model, choose),
    main.map((it) => (it.name === "hidden" ? layers : modelField(it))),
    startChooser(store, session, drawn),
    moreSettings(
      "model",
      startSettings.map((it) => startField({ ...it, caption: START_CAPTIONS[it.name] })),
      more.map(modelField),
      field("Seed", textbox("seed", seed, setSeed, { type: "number" })),
    ),
  ];
}

export function mountModelPanel(store, session) {
  store.watch(["doc"], () => render(byId("model-panel"), fields(store, session)));
}
