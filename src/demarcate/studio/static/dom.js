/** Building elements. Strings always become text nodes, so no name or label can become markup. */

const SVG = "http://www.w3.org/2000/svg";
const HANDLERS = ["onclick", "ondblclick", "onchange", "oninput", "onblur"];

const present = (children) => children.flat(3).filter((child) => child || child === 0);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name === "tint" || name === "amount") element.style.setProperty(`--${name}`, value);
    else if (value !== undefined && value !== null && value !== false) {
      element.setAttribute(name, value);
    }
  }
  element.append(...present(children));
  return element;
}

/** `attributes` may hold handlers (onclick), and a `tint` and an `amount`, which are CSS variables. */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS(SVG, tag), attributes, children);
}

/** An element is known by its `name`, or else by that of the first named one inside it. */
function keyOf(node) {
  const named = node.matches?.("[name]") ? node : node.querySelector?.("[name]");
  return `${node.nodeName} ${named?.getAttribute("name")}`;
}

function update(old, next) {
  if (!(old instanceof Element)) return Object.assign(old, { data: next.data });
  const { value, checked } = next;
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const wanted = next.getAttribute(name);
    if (name === "open" || wanted === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = next.style.cssText;
    else if (wanted === null) old.removeAttribute(name);
    else old.setAttribute(name, wanted);
  }
  for (const name of HANDLERS) old[name] = next[name];
  updateChildren(old, [...next.childNodes]);
  if (old.matches("input, select") && !old.isTyping) {
    if (old.value !== value) old.value = value;
    old.checked = checked;
  }
  return old;
}

function updateChildren(parent, children) {
  const unused = Map.groupBy(parent.childNodes, keyOf);
  const kept = children.map((child) => {
    const old = unused.get(keyOf(child))?.shift();
    return old ? update(old, child) : child;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of kept) {
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/**
 * Make the children of `parent` like `children`. Elements that are there already are updated, so
 * that the focus, open sections and half-typed text stay. A focus that is lost goes to an ancestor.
 */
export function render(parent, ...children) {
  const focused = parent.getRootNode().activeElement;
  const isInside = parent.contains(focused);
  const next = document.createDocumentFragment();
  next.append(...present(children));
  updateChildren(parent, [...next.childNodes]);
  if (!isInside || parent.getRootNode().activeElement === focused) return;
  const heir = parent.contains(focused) ? focused : parent.closest("[tabindex], dialog");
  heir?.focus({ preventScroll: true });
}

/** Like `render`, but hide `parent` if `children` is false. */
export function renderIf(parent, children) {
  render(parent, children);
  parent.hidden = !children;
}
