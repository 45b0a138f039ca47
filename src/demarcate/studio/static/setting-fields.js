/** The controls for the settings of models, starts and trainers, built from the catalogue. */
import { checkbox, choice, field, textbox } from "./controls.js";
import { html } from "./dom.js";
import { title } from "./format.js";

function control(name, setting, value, set, captions) {
  const { kind, choices, forms } = setting;
  const placeholder = setting.default ?? (forms[0] === "one" && kind !== "str" ? "auto" : "none");
  const shown = value ?? setting.default;
  if (kind === "bool") return checkbox(name, shown === "true", set);
  if (kind === "str" && choices.length) {
    const options = choices.map((word) => [word, title(word, captions)]);
    if (setting.default === null) options.unshift(["", title(placeholder)]);
    return choice(name, options, shown ?? "", set);
  }
  if (kind !== "str" && forms.join() === "one" && !choices.length) {
    return textbox(name, shown, set, { placeholder, type: "number", step: "any" });
  }
  // The words that are allowed besides numbers, such as "balanced", become suggestions.
  const words = choices.map((word) => word !== placeholder && html("option", { value: word }));
  const list = words.some(Boolean) && `${name}-words`;
  return [textbox(name, value, set, { placeholder, list }), html("datalist", { id: list }, words)];
}

/**
 * Return a function that makes the field of a setting, which may have a `caption` of its own.
 * `values` holds the typed texts; they are `of` the "model", its "start", or a stage with that id.
 */
export function settingFields({ store, session }, values, of) {
  const { captions } = store.state.catalog;
  return (setting) => {
    const { name, caption = title(name, captions), help } = setting;
    const set = (value) => session.act("set_value", { setting: name, text: String(value), of });
    const unique = of === "model" ? name : `${name}-${of}`;
    return field(caption, control(unique, setting, values[name], set, captions), help);
  };
}

/** Divide `settings` into those named in `names`, in that order, and the rest. */
export function partition(settings, names) {
  const named = names.flatMap((name) => settings.filter((it) => it.name === name));
  return [named, settings.filter((it) => !named.includes(it))];
}
