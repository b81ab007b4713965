// One prediction's evidence, as bars between the predicted class and its closest rival.

import { MOST_HEAT, bars } from "./charts.js";
import { className, colour, swatch } from "./classes.js";
import { html, note } from "./dom.js";
import { clip, count, own, percent, shown } from "./format.js";

const MOST_PAIRS = 5;

const ranked = ({ probabilities }) => Object.keys(probabilities).sort((a, b) => probabilities[b] - probabilities[a]);
// The predicted class, or the likeliest if the model abstained. Without a model there is none.
const leader = (answer) => answer.prediction ?? ranked(answer)[0];

export const confidence = (answer) => percent(own(answer.probabilities, leader(answer)));

export function outcome(answer) {
  if (answer.prediction !== null) return className(answer.prediction);
  return swatch(leader(answer) === undefined ? "no model" : "abstained", "var(--faint)");
}

export function verdict(answer, ...more) {
  const line = (text) => html("p", { class: "verdict" }, outcome(answer), text, more);
  const { positive, threshold } = answer.model;
  const rule = threshold !== undefined && note(`It says ${positive} from a probability of ${percent(threshold)}.`);
  if (answer.prediction !== null || leader(answer) === undefined) return [line(` ${confidence(answer)} `), rule];
  const isDiscounted = own(answer.probabilities, leader(answer)) >= answer.model.abstain_below;
  const discount = isDiscounted && " The chance of a class that this tenant has not met yet is taken off first.";
  const needed = percent(answer.model.abstain_below);
  return [line(" "), note("The likeliest class, ", className(leader(answer)), `, has ${confidence(answer)}. An answer needs ${needed}.`, discount)];
}

// `words` has each text in pieces, with how far each piece moved the answer.
export function evidence(answer, event, words) {
  const { skipped, model } = answer;
  const winner = leader(answer);
  // By the scores, as `scorer.top` may have cut the rival from the probabilities.
  const score = (label) => answer.scores[label] ?? -Number.MAX_VALUE;
  const [rival] = Object.keys(answer.scores).filter((label) => label !== winner).sort((a, b) => score(b) - score(a));
  if (rival === undefined) return note("The model knows only one class.");

  // A class that is ruled out has null for its logarithm.
  const moves = terms(answer, event, words, (logs) => (logs[winner] ?? -Infinity) - (logs[rival] ?? -Infinity) || 0);
  const largest = Math.max(1, ...moves.map(({ move }) => Math.abs(move)).filter(Number.isFinite));
  const rows = moves.map(({ title, move, weight }) => ({
    name: [clip(title, 70), weight !== undefined && html("span", { class: "note weight" }, `weight ${weight.toFixed(2)}`)],
    size: Math.max(-1, Math.min(1, move / largest)),
    text: `${move < 0 ? "−" : "+"}${Number.isFinite(move) ? Math.abs(move).toFixed(2) : "∞"}`,
    colour: colour(move < 0 ? rival : winner),
  }));
  return [
    note("Log odds: left is for ", className(rival), ", right is for ", className(winner), "."),
    bars(rows, true),
    Object.entries(words).map(([name, pieces]) => markedText(name, pieces, winner, rival)),
    model.weights && note(`Calibrated with the weights ${model.weights}. Each bar includes its weight.`),
    skipped.length > 0 && note(`Skipped, as missing or unseen: ${skipped.join(", ")}.`),
  ];
}

function markedText(name, pieces, winner, rival) {
  const strongest = Math.max(...pieces.map(([, move]) => Math.abs(move)));
  const marked = pieces.map(([text, move]) => {
    if (!move) return text;
    const label = move > 0 ? winner : rival;
    const style = { "--colour": colour(label), "--heat": `${Math.round((MOST_HEAT * Math.abs(move)) / strongest)}%` };
    return html("mark", { class: move > 0 ? "for" : "against", style, title: `${Math.abs(move).toFixed(2)} for ${label}` }, text);
  });
  return [
    html("blockquote", { tabindex: 0, dir: "auto" }, marked),
    note(`In ${name}, a solid line marks words for `, className(winner), ", and a dotted line words for ", className(rival), "."),
  ];
}

// The prior, the attributes and the strongest pairs. The other pairs are summed, so the bars still add up.
function terms({ prior, evidence, weights }, event, words, moveOf) {
  const [attributes, pairs] = [[], []];
  for (const [name, logs] of Object.entries(evidence)) {
    const term = { move: moveOf(logs), weight: own(weights, name) };
    const [, plain, lately] = name.match(/^(.*?)(, lately|)$/s);
    if (Object.hasOwn(words, plain)) attributes.push({ ...term, title: name });
    else if (Object.hasOwn(event, plain)) attributes.push({ ...term, title: `${plain} = ${clip(shown(event[plain]), 60)}${lately}` });
    else pairs.push({ ...term, title: name });
  }
  pairs.sort((a, b) => Math.abs(b.move) - Math.abs(a.move));
  if (pairs.length > MOST_PAIRS + 1) {
    const rest = pairs.splice(MOST_PAIRS);
    pairs.push({ title: `${count(rest.length)} more pairs`, move: rest.reduce((sum, { move }) => sum + move, 0) });
  }
  return [{ title: "prior", move: moveOf(prior) }, ...attributes, ...pairs];
}
