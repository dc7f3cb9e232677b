// Strings are added only as text nodes, so caller input is never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export const getById = (id) => document.getElementById(id);

export function createElement(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

export function createIcon(name) {
  const svg = document.createElementNS(SVG_NAMESPACE, "svg");
  const use = document.createElementNS(SVG_NAMESPACE, "use");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  use.setAttribute("href", `/static/playground/icons.svg#${name}`);
  svg.append(use);
  return svg;
}

// Each state has its own text and icon as well as its colour.
export function createTag({ tone = "", shape, text }) {
  return createElement("span", `tag ${tone}`, shape && createIcon(shape), text);
}
