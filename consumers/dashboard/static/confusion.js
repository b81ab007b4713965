// Which classes the model mistakes for which: a matrix for a few, and lists for many.

import { heatMap, listing } from "./charts.js";
import { FEW, className } from "./classes.js";
import { figure, html, note } from "./dom.js";
import { count, own, percent, sum } from "./format.js";

const MOST_ROWS = 10;
const LEAST_EVENTS = 5; // with fewer, a class's accuracy says little

export function confusion(matrix) {
  const classes = [...new Set(Object.entries(matrix).flatMap(([truth, row]) => [truth, ...Object.keys(row)]))].sort();
  if (classes.length > FEW) return html("div", { class: "wide grid roomy" }, mostConfused(matrix), worstClasses(matrix, classes.length));
  const rows = classes.map((truth) => {
    const counts = classes.map((predicted) => own(own(matrix, truth), predicted) ?? 0);
    return { name: className(truth), cells: counts.map((n) => ({ heat: n / (sum(counts) || 1), text: count(n) })) };
  });
  return heatMap("Confusion", "", "true ↓ predicted →", classes, rows);
}

function mostConfused(matrix) {
  const pairs = Object.entries(matrix)
    .flatMap(([truth, row]) => Object.entries(row).map(([predicted, errors]) => ({ truth, predicted, errors })))
    .filter(({ truth, predicted }) => truth !== predicted)
    .sort((a, b) => b.errors - a.errors);
  const listed = pairs.slice(0, MOST_ROWS);
  const errors = (some) => count(sum(some.map((pair) => pair.errors)));
  const rows = listed.map(({ truth, predicted, errors }) => [className(truth), className(predicted), count(errors)]);
  const rest = note(`These ${listed.length} of ${count(pairs.length)} pairs hold ${errors(listed)} of the ${errors(pairs)} errors.`);
  return figure("Most confused", "", listing(["true class", "predicted as", "errors"], rows), rest);
}

function worstClasses(matrix, classes) {
  const rows = Object.entries(matrix)
    .map(([label, row]) => ({ label, events: sum(Object.values(row)), right: own(row, label) ?? 0 }))
    .filter(({ events }) => events >= LEAST_EVENTS)
    .sort((a, b) => a.right / a.events - b.right / b.events)
    .slice(0, MOST_ROWS)
    .map(({ label, events, right }) => [className(label), count(events), percent(right / events)]);
  const rest = note(`Out of ${count(classes)} classes. Those with fewer than ${LEAST_EVENTS} events are left out.`);
  return figure("Worst classes", "", listing(["true class", "events", "right"], rows), rest);
}
