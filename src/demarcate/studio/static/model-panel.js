/** Choosing the model and its start. */
import {
  choice,
  field,
  folded,
  group,
  iconButton,
  note,
  number,
  segments,
  tick,
} from "./controls.js";
import { byId, html, render } from "./dom.js";
import { title } from "./format.js";

const FAMILIES = [
  ["network", "Network"],
  ["mixture", "Gaussians"],
];
const FIRST_TRAINER = { network: "lbfgs", mixture: "em" };
const MOST_LAYERS = 6;

/** Controls that are each bound to the recipe's entry of their name. */
function bound(recipe, session) {
  const change = (alter) => session.edit((settings) => alter(settings.recipe));
  const setter = (name) => (value) => change((it) => Object.assign(it, { [name]: value }));
  return {
    change,
    number: (name, placeholder) => number(name, recipe[name], setter(name), { placeholder }),
    choice: (name, values) =>
      choice(
        name,
        values.map((v) => [v, title(v)]),
        recipe[name],
        setter(name),
      ),
    tick: (name) => tick(name, recipe[name], setter(name)),
  };
}

function layers({ hidden }, { change }) {
  const width = (units, i) =>
    number(`layer-${i}`, units, (value) => change((it) => it.hidden.splice(i, 1, value)), {
      "aria-label": `Units in layer ${i + 1}`,
      step: 1,
      min: 1,
    });
  const add = () => change((it) => it.hidden.push(it.hidden.at(-1) ?? 8));
  const drop = () => change((it) => it.hidden.pop());
  return html(
    "div",
    { class: "layers" },
    hidden.length ? hidden.map(width) : html("span", {}, "None: linear"),
    iconButton("fewer", "minus", "Remove a layer", drop, { disabled: !hidden.length }),
    iconButton("more", "plus", "Add a layer", add, { disabled: hidden.length >= MOST_LAYERS }),
  );
}

function network(recipe, control, drawn, catalog) {
  return {
    main: [
      group(drawn ? "Spare units" : "Layers", layers(recipe, control)),
      field("Activation", control.choice("activation", catalog.activations)),
    ],
    more: [
      field("Weight decay", control.number("l2", "auto")),
      !drawn && field("Start's scale", control.number("init_scale", "auto")),
      !drawn && field("Mean bias", control.number("bias_mean", "0")),
    ],
  };
}

function mixture(_recipe, control, drawn) {
  return {
    main: [
      field(
        drawn ? "Spare" : "Per class",
        control.number("components", "auto"),
        "Gaussians of each class",
      ),
      field("Covariance", control.choice("covariance", ["full", "diagonal"])),
    ],
    more: [
      field("Shared", control.number("shared", "0"), "Further Gaussians that all classes share"),
      field("Priors", control.choice("priors", ["empirical", "equal"])),
    ],
  };
}

function start(store, session, control, drawn) {
  const { settings, table, otherwise } = store.state.doc;
  const starts = [
    [false, settings.recipe.model === "network" ? "Random" : "Clusters"],
    [true, "Drawing"],
  ];
  const choose = (value) => {
    if (value && !store.state.doc.settings.shapes.length) store.set({ tool: "polygon" });
    control.change((it) => Object.assign(it, { drawn: value }));
  };
  const elsewhere = (label) => session.edit((it) => Object.assign(it, { otherwise: label }));
  const backgrounds = [["", "Nearest shape"], ...table.classes];
  return [
    group("Start", segments("start", starts, settings.recipe.drawn, choose)),
    drawn &&
      field(
        "Elsewhere",
        choice("otherwise", backgrounds, otherwise ?? "", elsewhere),
        "The class outside every shape",
      ),
    settings.recipe.drawn && !drawn && note("Nothing is drawn yet. Outline a class on the stage."),
  ];
}

function fields(store, session) {
  const { doc, catalog } = store.state;
  const { recipe, shapes } = doc.settings;
  const control = bound(recipe, session);
  const drawn = recipe.drawn && shapes.length > 0;
  const { main, more } = { network, mixture }[recipe.model](recipe, control, drawn, catalog);
  const choose = (model) =>
    control.change((it) => {
      if (it.model !== model)
        Object.assign(it, { model, stages: [{ trainer: FIRST_TRAINER[model] }] });
    });
  return [
    segments("model", FAMILIES, recipe.model, choose),
    main,
    start(store, session, control, drawn),
    folded(
      "model",
      more,
      drawn &&
        field(
          "Drawing's pull",
          control.number("pull", "auto"),
          "The number of labelled rows that the drawing is worth",
        ),
      field("Seed", control.number("seed")),
      field("Scale inputs", control.tick("scale")),
      field(
        "Stop early",
        control.tick("early_stopping"),
        "Stop when a further held-out part stops improving",
      ),
    ),
  ];
}

export function mountModelPanel(store, session) {
  store.watch(["doc"], () => render(byId("model-panel"), fields(store, session)));
}
