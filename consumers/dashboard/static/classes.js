// Each class keeps one colour across the page.

import { html } from "./dom.js";

export const FEW = 8;
const GOLDEN_ANGLE = 137.5; // so that neighbours by name are far apart in hue
let places = new Map();

export function assignColours(sortedLabels) {
  places = new Map(sortedLabels.map((label, at) => [label, at]));
}

export function colour(label) {
  // All tenants together have no list of classes, so there the name decides.
  if (!places.size) return ofPlace([...label].reduce((hash, letter) => (31 * hash + letter.codePointAt(0)) % 1009, 0));
  if (!places.has(label)) return "var(--faint)";
  return places.size <= FEW ? `var(--class-${places.get(label)})` : ofPlace(places.get(label));
}

// With many classes, two can look alike. So a rival takes the hue opposite to the leader's.
export const rivalColour = (leader, rival) =>
  places.size && places.size <= 3 ? colour(rival) : `oklch(from ${colour(leader)} l 0.15 calc(h + 180))`;

function ofPlace(place) {
  const hue = (place * GOLDEN_ANGLE) % 360;
  return `light-dark(oklch(0.58 0.15 ${hue}), oklch(0.76 0.13 ${hue}))`;
}

export const swatch = (text, paint, dashed = false) =>
  html("span", { class: dashed ? "class dashed" : "class", style: { "--colour": paint } }, text);

// A long name may wrap after an underscore, and is never cut.
export const className = (label, paint = colour(label)) =>
  swatch(label.split(/(?<=_)/).map((part, at) => [at > 0 && html("wbr"), part]), paint);
