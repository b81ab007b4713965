// Each class keeps one colour across the page.

import { html } from "./dom.js";

export const FEW = 8;
const GOLDEN_ANGLE = 137.5; // so that neighbours by name are far apart in hue
let places = new Map();

export function assignColours(labels) {
  places = new Map(labels.toSorted().map((label, at) => [label, at]));
}

export function colour(label) {
  if (!places.has(label)) return "var(--faint)";
  if (places.size <= FEW) return `var(--class-${places.get(label)})`;
  const hue = (places.get(label) * GOLDEN_ANGLE) % 360;
  return `light-dark(oklch(0.58 0.15 ${hue}), oklch(0.76 0.13 ${hue}))`;
}

export const swatch = (text, paint, dashed = false) =>
  html("span", { class: dashed ? "class dashed" : "class", style: { "--colour": paint } }, text);

// A long name may wrap after an underscore, and is never cut.
export const className = (label) =>
  swatch(label.split(/(?<=_)/).map((part, at) => [at > 0 && html("wbr"), part]), colour(label));
