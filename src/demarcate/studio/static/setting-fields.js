/** The controls for the settings of models, starts and trainers, built from the catalogue. */
import { checkbox, choice, field, number } from "./controls.js";
import { html } from "./dom.js";
import { title } from "./format.js";

/** For a setting that takes a list, or either words or numbers. The server parses the text. */
function textInput(name, { choices, default: usual }, value, set, placeholder) {
  const list = choices.some((word) => word !== usual) && `${name}-words`;
  const input = html("input", { name, placeholder, list, onchange: () => set(input.value.trim()) });
  input.value = value ?? "";
  const words = choices.map((word) => html("option", { value: word }));
  return [input, list && html("datalist", { id: list }, words)];
}

function control(name, setting, value, set) {
  const { kind, choices, forms } = setting;
  const placeholder = setting.default ?? (forms[0] === "one" && kind !== "str" ? "auto" : "none");
  const shown = value ?? setting.default;
  const single = forms.join() === "one";
  if (kind === "bool") return checkbox(name, shown === "true", set);
  if (kind === "str" && choices.length) {
    const options = choices.map((word) => [word, title(word)]);
    if (setting.default === null) options.unshift(["", title(placeholder)]);
    return choice(name, options, shown ?? "", set);
  }
  if (kind !== "str" && single && !choices.length) return number(name, shown, set, { placeholder });
  return textInput(name, setting, value, set, placeholder);
}

/**
 * Return a function that makes the field of a setting, which may have a `caption` of its own.
 * `values` holds the typed texts; `change` takes a function that alters them, and sends the result.
 */
export function settingFields(values, change, suffix = "") {
  return (setting) => {
    const { name, caption = title(name), help } = setting;
    const set = (value) =>
      change((texts) => {
        if (value === null || value === "") delete texts[name];
        else texts[name] = String(value);
      });
    return field(caption, control(name + suffix, setting, values[name], set), help);
  };
}

/** Divide `settings` into those named in `names`, in that order, and the rest. */
export function partition(settings, names) {
  const named = names.flatMap((name) => settings.filter((it) => it.name === name));
  return [named, settings.filter((it) => !named.includes(it))];
}
