/** The stages of training. Each trainer's fields come from the library's description of it. */
import { button, choice, fold, iconButton, note } from "./controls.js";
import { html, render } from "./dom.js";
import { title } from "./format.js";
import { icon } from "./icons.js";
import { newId } from "./session.js";
import { partition, settingFields } from "./setting-fields.js";

const ALWAYS_SHOWN = ["loss", "learning_rate", "steps"];
const MAX_STAGES = 5;
const FREEZABLE = {
  network: ["weights", "biases", "layer1"],
  mixture: ["means", "variances", "weights", "means,weights"],
};

function stageFields(app, { id, name, values }, position) {
  const { doc, catalog } = app.store.state;
  const { model, stages } = doc.classifier;
  const one = settingFields(app, values, id);
  const losses = catalog.trainers[name].losses[model];
  const overrides = {
    loss: { default: losses[0], choices: losses },
    frozen: { default: null, choices: FREEZABLE[model] },
  };
  const settings = catalog.trainers[name].settings
    .filter((it) => (values.loss ?? losses[0]) === "mce" || !it.name.endsWith("slope"))
    .map((it) => ({ ...it, ...overrides[it.name] }));
  const [main, more] = partition(settings, ALWAYS_SHOWN);
  const trainers = Object.entries(catalog.trainers)
    .filter(([, it]) => it.losses[model].length)
    .map(([key, it]) => [key, title(it.title, catalog.captions)]);
  const choose = (trainer) => app.session.act("choose_trainer", { id, trainer });
  const remove = () => app.session.act("remove_stage", { id });
  const header = [
    position > 0 && html("span", {}, "then"),
    choice(`trainer-${id}`, trainers, name, choose, `Trainer of stage ${position + 1}`),
    stages.length > 1 && iconButton(`remove-${id}`, "close", "Remove this stage", remove),
  ];
  return html(
    "div",
    { class: "fields training-stage" },
    html("div", { class: "row" }, header),
    main.map(one),
    fold(`stage-${id}`, "More settings", more.map(one)),
  );
}

function fields(app, { model, stages }) {
  if (model === "auto") {
    return note("Train tries networks and mixtures on the training rows, and blends the best.");
  }
  const add = () => app.session.act("add_stage", { id: newId() });
  return [
    stages.map((stage, i) => stageFields(app, stage, i)),
    !stages.length && note("No stages: the model stays as it starts."),
    stages.length < MAX_STAGES &&
      button("add", [icon("plus"), "Add a stage"], add, { class: "quiet add" }),
  ];
}

export function mountTrainingPanel(app) {
  app.session.watchDocument([], ({ doc }) =>
    render(app.part("training-panel"), fields(app, doc.classifier)),
  );
}
