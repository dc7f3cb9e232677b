// Every string becomes a text node or an attribute, so caller input is never parsed as HTML.

export const getById = (id) => document.getElementById(id);

const flattenChildren = (children) =>
  children.flat(Infinity).filter((child) => child || child === 0);

function populateNode(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...flattenChildren(children));
  return node;
}

/** Example: createElement("p.muted", { id: "x" }, "text"). The attributes are optional. */
export function createElement(selector, ...rest) {
  const [name, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const node = populateNode(document.createElement(name), attributes, rest);
  node.classList.add(...classes.filter(Boolean));
  return node;
}

export const createSvgElement = (name, attributes, ...children) =>
  populateNode(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

export const createTag = (tone, text) => createElement(`span.tag.${tone}`, text);

/** Ignores the second click of a double click, which could hit a button that has just appeared. */
export const createButton = (label, onPress, className = "", attributes = {}) =>
  createElement(
    `button.${className}`,
    { type: "button", onclick: (event) => event.detail < 2 && onPress(event), ...attributes },
    label,
  );

const renderedSignatures = new WeakMap();
const getFocusKey = (node) =>
  node.dataset.key ?? node.getAttribute("aria-label") ?? node.textContent;

/** Re-render only if `inputs` changed, so that focus, selection and clicks survive updates. */
export function renderIfChanged(container, inputs, render) {
  const signature = JSON.stringify(inputs);
  if (renderedSignatures.get(container) === signature) return;
  renderedSignatures.set(container, signature);
  const focused = document.activeElement;
  const hadFocus = focused !== container && container.contains(focused);
  container.replaceChildren(...flattenChildren([render()]));
  if (hadFocus) {
    const replacement = [...container.querySelectorAll("a, button")].find(
      (node) => getFocusKey(node) === getFocusKey(focused),
    );
    (replacement ?? container.closest("[tabindex]"))?.focus({ preventScroll: true });
  }
}

export function clearRendered(container) {
  renderedSignatures.delete(container);
  container.replaceChildren();
}
