// Builds elements, and updates the page to match them. A string only ever becomes text.

const SVG_TAGS = new Set(["svg", "polyline", "polygon", "line", "rect"]);

/** `spec` is a tag with any classes, such as "p.quiet". False and null are left out. */
export function el(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) => value !== false && value !== null && value !== undefined;

/** Elements that stay are changed in place, so focus, typing, selection and scrolling survive. */
export function update(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, el("div", {}, children));
  // An element that was moved among its siblings has lost focus.
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

// Siblings are matched by `data-key`, or else by tag, in order.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(parent, model) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = [...model.childNodes].map((node) => {
    const kept = spare.get(identity(node))?.shift();
    return kept ? patch(kept, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function patch(node, model) {
  if (node.isEqualNode(model)) return node;
  if (node.nodeType === Node.TEXT_NODE) {
    node.data = model.data;
    return node;
  }
  for (const name of node.getAttributeNames()) {
    // Whether a disclosure or a dialog is open is the reader's choice.
    if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  // A custom element, such as a chart, draws its own children.
  if (!node.localName.includes("-")) patchChildren(node, model);
  return node;
}
