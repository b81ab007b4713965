// Each class keeps one colour across the page.

import { html } from "./dom.js";

const COLOURS = 8;
let shown = [];

// The commonest classes, in the order of their names.
export function chooseClasses(counts) {
  const commonest = Object.keys(counts).sort((a, b) => counts[b] - counts[a]);
  shown = commonest.slice(0, COLOURS).sort();
  return shown;
}

export const colour = (label) =>
  shown.includes(label) ? `var(--class-${shown.indexOf(label)})` : "var(--faint)";

export const swatch = (text, paint, dashed = false) =>
  html("span", { class: dashed ? "class dashed" : "class", style: { "--colour": paint } }, text);

export const className = (label) => swatch(label, colour(label));
