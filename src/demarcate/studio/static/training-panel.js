/** The stages of training. Each trainer's fields come from the library's description of it. */
import { button, choice, field, folded, iconButton, note, number, tick } from "./controls.js";
import { byId, html, render } from "./dom.js";
import { title } from "./format.js";
import { icon } from "./icons.js";

const IN_SIGHT = ["loss", "learning_rate", "steps"];
const MOST_STAGES = 5;
const FREEZABLE = {
  network: ["weights", "biases", "layer1"],
  mixture: ["means", "variances", "weights", "means+weights"],
};

/** The loss that a stage lowers, whether it was chosen or not. */
export function lossOf(stage, model, catalog) {
  return (
    stage.values.loss ??
    catalog.trainers[stage.trainer].default_loss ??
    catalog.default_losses[model]
  );
}

function settingField(name, setting, value, set) {
  const { kind, choices, help } = setting;
  const controls = {
    str: () =>
      choice(
        name,
        choices.map((it) => [it, title(it)]),
        value,
        set,
      ),
    bool: () => tick(name, String(value) === "true", set),
  };
  const control = controls[kind]?.() ?? number(name, value, set, { placeholder: "auto" });
  return field(title(setting.name), control, help);
}

function stageFields(stage, position, recipe, catalog, change) {
  const setter = (key) => (value) =>
    change((stages) => {
      if (value === null || value === "") delete stages[position].values[key];
      else stages[position].values[key] = String(value);
    });
  const values = { ...stage.values, loss: lossOf(stage, recipe.model, catalog) };
  const one = (it) =>
    settingField(`${it.name}-${position}`, it, values[it.name] ?? it.default, setter(it.name));
  const settings = catalog.trainers[stage.trainer].settings.filter(
    (it) => values.loss === "mce" || !it.name.endsWith("slope"),
  );
  const trainers = Object.entries(catalog.trainers).map(([name, it]) => [name, title(it.title)]);
  const choose = (trainer) => change((stages) => stages.splice(position, 1, { trainer }));
  const remove = () => change((stages) => stages.splice(position, 1));
  const groups = [["", "Nothing"], ...FREEZABLE[recipe.model].map((it) => [it, title(it)])];
  return html(
    "div",
    { class: "fields training-stage" },
    html(
      "div",
      { class: "row" },
      position > 0 && html("span", {}, "then"),
      choice(
        `trainer-${position}`,
        trainers,
        stage.trainer,
        choose,
        `Trainer of stage ${position + 1}`,
      ),
      recipe.stages.length > 1 &&
        iconButton(`remove-${position}`, "close", "Remove this stage", remove),
    ),
    IN_SIGHT.flatMap((name) => settings.filter((it) => it.name === name)).map(one),
    folded(
      `stage-${position}`,
      settings.filter((it) => !IN_SIGHT.includes(it.name)).map(one),
      field("Freeze", choice(`frozen-${position}`, groups, values.frozen ?? "", setter("frozen"))),
    ),
  );
}

export function mountTrainingPanel(store, session) {
  const change = (alter) => session.edit(({ recipe }) => alter(recipe.stages));
  const add = () =>
    change((stages) =>
      stages.push({ trainer: "lbfgs", values: stages.length ? { loss: "mce" } : {} }),
    );
  store.watch(["doc"], ({ doc, catalog }) => {
    const { recipe } = doc.settings;
    render(
      byId("training-panel"),
      recipe.stages.map((stage, i) => stageFields(stage, i, recipe, catalog, change)),
      !recipe.stages.length && note("No stages: the model stays as it starts."),
      recipe.stages.length < MOST_STAGES &&
        button("add", [icon("plus"), "Add a stage"], add, { class: "quiet add" }),
    );
  });
}
