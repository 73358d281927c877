// Builds elements. A string always becomes a text node, so nothing that an event or a rule holds can be markup.

/**
 * @typedef {Node | string | null | undefined | false} Child
 * @typedef {Record<string, string | number | boolean | undefined>} Attributes
 */

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Gives parent these children, changing only what differs, so that a poll leaves selections, animations and
 * open details alone. Listeners are not carried over: put them on the parent.
 * An element with a data-key is only ever changed into one with the same key, so what is open or typed in it stays with its record.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  morph(parent, h("div", {}, ...children));
}

/**
 * @param {Element} parent
 * @param {Element} model
 */
function morph(parent, model) {
  const wanted = [...model.childNodes];
  const keys = new Set(wanted.map(keyOf));
  const unused = Map.groupBy([...parent.childNodes], keyOf);
  for (const [key, nodes] of unused) {
    if (!keys.has(key)) for (const node of nodes.splice(0)) node.remove();
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    const old = unused.get(keyOf(node))?.shift();
    if (old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? node, next);
    if (old) change(old, node);
  }
  for (const old of [...unused.values()].flat()) old.remove();
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * @param {ChildNode} old
 * @param {ChildNode} node
 */
function change(old, node) {
  if (!(old instanceof Element && node instanceof Element && old.tagName === node.tagName)) {
    if (!old.isEqualNode(node)) old.replaceWith(node);
    return;
  }
  // Once it is on the page, it is for the reader to open and close.
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morph(old, node);
}

/**
 * Calls act with the value of each button inside parent that is pressed.
 * @param {HTMLElement} parent
 * @param {(value: string) => void} act
 */
export function onButton(parent, act) {
  parent.addEventListener("click", ({ target }) => {
    const button = target instanceof Element && target.closest("button");
    if (button) act(button.value);
  });
}
