/** The stages of training. Each trainer's fields come from the library's description of it. */
import { button, choice, iconButton, moreSettings, note } from "./controls.js";
import { byId, html, render } from "./dom.js";
import { title } from "./format.js";
import { icon } from "./icons.js";
import { partition, settingFields } from "./setting-fields.js";

const ALWAYS_SHOWN = ["loss", "learning_rate", "steps"];
const MAX_STAGES = 5;
const FREEZABLE = {
  network: ["weights", "biases", "layer1"],
  mixture: ["means", "variances", "weights", "means,weights"],
};

/** The loss that a stage minimises unless the user chooses another. */
export function defaultLoss(stage, model, catalog) {
  return catalog.trainers[stage.name].default_loss ?? catalog.models[model].default_loss;
}

function stageFields(stage, position, classifier, catalog, change) {
  const changeValues = (alter) => change((stages) => alter(stages[position].values));
  const one = settingFields(stage.values, changeValues, `-${position}`);
  const loss = defaultLoss(stage, classifier.model, catalog);
  const overrides = {
    loss: { default: loss },
    frozen: { caption: "Freeze", default: null, choices: FREEZABLE[classifier.model] },
  };
  const settings = catalog.trainers[stage.name].settings
    .filter((it) => (stage.values.loss ?? loss) === "mce" || !it.name.endsWith("slope"))
    .map((it) => ({ ...it, ...overrides[it.name] }));
  const [main, more] = partition(settings, ALWAYS_SHOWN);
  const trainers = Object.entries(catalog.trainers).map(([name, it]) => [name, title(it.title)]);
  const choose = (name) => change((stages) => stages.splice(position, 1, { name }));
  const remove = () => change((stages) => stages.splice(position, 1));
  const label = `Trainer of stage ${position + 1}`;
  const header = [
    position > 0 && html("span", {}, "then"),
    choice(`trainer-${position}`, trainers, stage.name, choose, label),
    classifier.stages.length > 1 &&
      iconButton(`remove-${position}`, "close", "Remove this stage", remove),
  ];
  return html(
    "div",
    { class: "fields training-stage" },
    html("div", { class: "row" }, header),
    main.map(one),
    moreSettings(`stage-${position}`, more.map(one)),
  );
}

export function mountTrainingPanel(store, session) {
  const change = (alter) => session.edit(({ classifier }) => alter(classifier.stages));
  const add = () =>
    change((stages) =>
      stages.push({ name: "lbfgs", values: stages.length ? { loss: "mce" } : {} }),
    );
  store.watch(["doc"], ({ doc, catalog }) => {
    const { classifier } = doc.settings;
    render(
      byId("training-panel"),
      classifier.stages.map((stage, i) => stageFields(stage, i, classifier, catalog, change)),
      !classifier.stages.length && note("No stages: the model stays as it starts."),
      classifier.stages.length < MAX_STAGES &&
        button("add", [icon("plus"), "Add a stage"], add, { class: "quiet add" }),
    );
  });
}
