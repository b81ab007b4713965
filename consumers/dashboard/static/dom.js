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

// Leaves an unchanged part alone, so that selected text and scroll positions survive.
export function show(id, ...children) {
  const target = byId(id);
  const draft = fill(target.cloneNode(), {}, children);
  if (!draft.isEqualNode(target)) target.replaceChildren(...draft.childNodes);
}

export function notice(id, text) {
  byId(id).hidden = !text;
  show(id, text);
}
