/** Form controls. Each needs a `name` that is unique in its panel, so that it keeps the focus. */
import { html } from "./dom.js";
import { icon } from "./icons.js";

export function button(name, text, onclick, attributes = {}) {
  return html("button", { type: "button", name, onclick, ...attributes }, text);
}

export function iconButton(name, picture, title, onclick, attributes = {}) {
  return button(name, icon(picture), onclick, { title, class: "quiet", ...attributes });
}

/** A control with its caption. */
export function field(caption, control, help) {
  return html("label", { class: "field", title: help }, html("span", {}, caption), control);
}

/** Several controls under one caption. */
export function group(caption, ...controls) {
  const attributes = { class: "field", role: "group", "aria-label": caption };
  return html("div", attributes, html("span", {}, caption), ...controls);
}

/** `options` are values, or pairs of a value and its text. */
export function choice(name, options, value, onchange, label) {
  const items = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const select = html(
    "select",
    { name, "aria-label": label, onchange: ({ target }) => onchange(target.value) },
    items.map(([key, text]) => html("option", { value: key }, text)),
  );
  select.value = value;
  return select;
}

/** `onchange` gets the typed text, which the server parses. */
export function textbox(name, value, onchange, attributes = {}) {
  const typing = (isTyping) => (event) => Object.assign(event.target, { isTyping });
  const input = html("input", {
    name,
    oninput: typing(true),
    onblur: typing(false),
    // Later, because a field that a render removes reports its change in the midst of that render.
    onchange: (event) => {
      const text = typing(false)(event).value.trim();
      queueMicrotask(() => onchange(text));
    },
    ...attributes,
  });
  return Object.assign(input, { value: value ?? "" });
}

export function checkbox(name, checked, onchange) {
  const changed = ({ target }) => onchange(target.checked);
  return Object.assign(html("input", { type: "checkbox", name, onchange: changed }), { checked });
}

/** A row of buttons of which one is pressed. `options` are pairs of a value and its text. */
export function segments(name, options, value, onchange) {
  const one = ([key, text]) =>
    button(`${name}-${key}`, text, () => onchange(key), { "aria-pressed": String(key === value) });
  return html("div", { class: "segments" }, options.map(one));
}

export function fold(name, caption, ...fields) {
  const body = html("div", { class: "fields" }, ...fields);
  return html("details", { name }, html("summary", {}, caption), body);
}

export function note(text) {
  return html("p", { class: "note" }, text);
}

export function heading(text, aside, tag = "h2") {
  return html(tag, {}, text, html("small", {}, aside));
}

/** Code under a caption, with a button that copies it. */
export function listing(name, caption, text) {
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
  };
  const copier = button(`copy-${name}`, "Copy", copy, { class: "quiet" });
  const header = html("header", {}, html("h4", {}, caption), copier);
  return html("div", { class: "listing" }, header, html("pre", { id: name }, text));
}
