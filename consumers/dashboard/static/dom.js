// Building elements. Users' text only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);

function fill(element, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const note = (...text) => html("p", { class: "note" }, text);

export const figure = (title, remark, ...content) =>
  html("figure", {}, html("h3", {}, title, html("small", {}, remark)), content);

// A figure across the whole card.
export const wide = (...parts) => Object.assign(figure(...parts), { className: "wide" });

export const warning = (text) => html("p", { class: "notice" }, text);

export const command = (text) => html("code", { class: "command" }, text);

// A message from the server. It has commands between backticks.
export const message = (text) => text.split("`").map((part, at) => (at % 2 ? command(part) : part));

// Changes only what differs, so that focus, scrolling, selected text and opened parts survive.
export function show(id, ...children) {
  const target = byId(id);
  updateChildren(target, fill(target.cloneNode(), {}, children));
}

// Keeps what is under the pointer in place while parts above it grow or shrink, as Safari does not.
export function holdingStill(change) {
  const hovered = [...document.querySelectorAll("body :hover")].reverse();
  const tops = hovered.map((element) => element.getBoundingClientRect().top);
  change();
  const at = hovered.findIndex((element) => element.offsetParent);
  if (at >= 0) scrollBy(0, hovered[at].getBoundingClientRect().top - tops[at]);
}

const kindOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
// An opened item stays, even when newer ones push it off its list.
const isBeingRead = (node) => node.open && node.hasAttribute("data-stays");
const isSetByUser = (node, name) => name === (node.nodeName === "TEXTAREA" ? "style" : "open"); // by resizing, or opening

function updateChildren(target, draft) {
  const unused = Map.groupBy(target.childNodes, kindOf);
  const wanted = [...draft.childNodes].map((fresh) => {
    const old = unused.get(kindOf(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const old of [...unused.values()].flat()) if (!isBeingRead(old)) old.remove();
  let next = target.firstChild;
  for (const node of wanted) {
    while (next && next !== node && isBeingRead(next) && !wanted.includes(next)) next = next.nextSibling;
    if (node === next) next = next.nextSibling;
    else target.insertBefore(node, next);
  }
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType === Node.TEXT_NODE) return Object.assign(old, { data: fresh.data });
  for (const name of old.getAttributeNames()) {
    if (!isSetByUser(old, name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value; // the page's policy forbids the attribute
    else old.setAttribute(name, value);
  }
  updateChildren(old, fresh);
  return old;
}

export function options(id, first, values) {
  const option = (value) => html("option", { value, "data-key": value }, value);
  show(id, html("option", { value: "" }, first), values.map(option));
}
