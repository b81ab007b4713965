// One prediction's evidence, as bars between the predicted class and its closest rival.

import { bars } from "./charts.js";
import { className, colour } from "./classes.js";
import { html, note } from "./dom.js";
import { clip, own, percent } from "./format.js";

export const verdict = ({ prediction, probabilities }, ...more) =>
  html("p", { class: "verdict" }, className(prediction), ` ${percent(own(probabilities, prediction))} `, more);

export function evidence(answer, event) {
  const { prediction: winner, probabilities, skipped } = answer;
  const [rival] = Object.keys(probabilities)
    .filter((label) => label !== winner)
    .sort((a, b) => probabilities[b] - probabilities[a]);
  if (rival === undefined) return note("The model knows only one class.");

  const terms = [
    ["prior", answer.prior],
    ...Object.entries(answer.evidence).map(([name, logs]) => [clip(`${name} = ${event[name]}`, 70), logs]),
  ];
  // A class that is ruled out has null for its logarithm.
  const moves = terms.map(([, logs]) => (logs[winner] ?? -Infinity) - (logs[rival] ?? -Infinity) || 0);
  const largest = Math.max(1, ...moves.filter(Number.isFinite).map(Math.abs));
  const rows = moves.map((move, at) => ({
    name: terms[at][0],
    size: Math.max(-1, Math.min(1, move / largest)),
    text: `${move < 0 ? "−" : "+"}${Number.isFinite(move) ? Math.abs(move).toFixed(2) : "∞"}`,
    colour: colour(move < 0 ? rival : winner),
  }));
  return [
    note("Log odds: left is for ", className(rival), ", right is for ", className(winner), "."),
    bars(rows, true),
    skipped.length > 0 && note(`Skipped, as missing or unseen: ${skipped.join(", ")}.`),
  ];
}
