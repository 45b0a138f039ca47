/** Building elements. Strings always become text nodes, so no name or label can become markup. */

const SVG = "http://www.w3.org/2000/svg";
const FIELDS = "input, select";

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(2).filter((child) => child || child === 0);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "tint") element.style.setProperty("--tint", value);
    else if (value !== undefined && value !== null && value !== false) {
      element.setAttribute(name, value);
    }
  }
  element.append(...present(children));
  return element;
}

/** `attributes` may hold listeners (onclick) and a `tint`, which sets the CSS variable --tint. */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS(SVG, tag), attributes, children);
}

/**
 * Replace the children of `parent`. Elements are matched by `name`, so that the focus stays and
 * open sections stay open. If only the fields' values differ, the old elements are updated.
 */
export function render(parent, ...children) {
  const next = parent.cloneNode();
  next.append(...present(children));
  const sameName = (element, within) =>
    within.querySelector(`[name="${CSS.escape(element.getAttribute("name"))}"]`);
  for (const fold of parent.querySelectorAll("details[open]")) {
    sameName(fold, next)?.toggleAttribute("open");
  }
  if (next.isEqualNode(parent)) {
    for (const field of next.querySelectorAll(FIELDS)) {
      Object.assign(sameName(field, parent), { value: field.value, checked: field.checked });
    }
    return;
  }
  const focused = parent.contains(document.activeElement) && document.activeElement;
  parent.replaceChildren(...next.childNodes);
  if (focused) sameName(focused, parent)?.focus({ preventScroll: true });
}
