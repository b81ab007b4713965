// One prediction's evidence, as bars for and against the predicted class.

import { MOST_HEAT, bars } from "./charts.js";
import { className, colour, rivalColour, swatch } from "./classes.js";
import { html, note } from "./dom.js";
import { own, percent } from "./format.js";

const ranked = ({ probabilities }) => Object.keys(probabilities).sort((a, b) => probabilities[b] - probabilities[a]);
// The predicted class, or the likeliest if the model abstained. With under two classes there is none.
const likeliest = (answer) => answer.prediction ?? ranked(answer)[0];

export const confidence = (answer) => percent(own(answer.probabilities, likeliest(answer)));

export function outcome(answer) {
  if (answer.prediction !== null) return className(answer.prediction);
  if (likeliest(answer) !== undefined) return swatch("abstained", "var(--faint)");
  return swatch(answer.model.events ? "only one class" : "no model", "var(--faint)");
}

export function verdict(answer, ...more) {
  const line = (text) => html("p", { class: "verdict" }, outcome(answer), text, more);
  const { positive, threshold } = answer.model;
  const rule = threshold !== undefined && note(`It says ${positive} from a probability of ${percent(threshold)}.`);
  if (answer.prediction !== null || likeliest(answer) === undefined) return [line(` ${confidence(answer)} `), rule];
  const isDiscounted = own(answer.probabilities, likeliest(answer)) >= answer.model.abstain_below;
  const discount = isDiscounted && " The chance of a class that this tenant has not met yet is taken off first.";
  const needed = percent(answer.model.abstain_below);
  return [line(" "), note("The likeliest class, ", className(likeliest(answer)), `, has ${confidence(answer)}. An answer needs ${needed}.`, discount)];
}

// The server has ranked and folded the terms in `account`. `words` has each text in pieces.
export function evidence({ skipped, model }, account, words) {
  if (!account) return note("The model knows only one class.");
  const { sentence, leader, rival, start, main, rest, minor } = account;
  const paint = (label) => (label === leader ? colour(leader) : rivalColour(leader, rival));
  const entries = [...main, rest].filter(Boolean);

  // What leaves no doubt has null for its size.
  function drawn(reasons, name, text) {
    const largest = Math.max(1, ...reasons.map(({ size }) => size ?? 0));
    const length = ({ toward, size }) => (toward === leader ? 1 : -1) * (size === null ? 1 : size / largest);
    return bars(reasons.map((reason) => ({ name: name(reason), size: length(reason), text: text(reason), colour: paint(reason.toward) })), true);
  }
  const weighed = ({ title, weight }) => [title, weight !== null && html("span", { class: "note weight" }, `weight ${weight.toFixed(2)}`)];
  const signed = ({ toward, size }) => `${toward === leader ? "+" : "−"}${size?.toFixed(2) ?? "∞"}`;
  const steps = [{ ...start, toward: leader, size: 0 }, ...entries];
  return [
    html("p", { class: "sentence" }, sentence),
    note("A bar to the right speaks for ", className(leader), ", and to the left against it. Each figure is its probability so far."),
    html("div", { class: "main-terms" }, drawn(steps, ({ title }) => title, ({ probability }) => percent(probability))),
    Object.entries(words).map(([name, pieces]) => markedText(name, pieces, account, paint)),
    skipped.length > 0 && note(`Skipped, as missing or unseen: ${skipped.join(", ")}.`),
    html(
      "details",
      {},
      html("summary", { class: "note" }, "All terms, with their figures"),
      note("The figures are log odds: 0.69 doubles the odds.", model.weights && ` This model is calibrated, so each includes its weight, from the set ${model.weights}.`),
      drawn(minor, weighed, signed),
    ),
  ];
}

function markedText(name, pieces, { leader, rival }, paint) {
  const strongest = Math.max(...pieces.map(([, move]) => Math.abs(move)));
  const marked = pieces.map(([text, move]) => {
    if (!move) return text;
    const label = move > 0 ? leader : rival;
    const style = { "--colour": paint(label), "--heat": `${Math.round((MOST_HEAT * Math.abs(move)) / strongest)}%` };
    return html("mark", { class: move > 0 ? "for" : "against", style, title: `${Math.abs(move).toFixed(2)} ${move > 0 ? "for" : "against"} ${leader}` }, text);
  });
  return [
    html("blockquote", { tabindex: 0, dir: "auto" }, marked),
    note(`In ${name}, a solid line marks words for `, className(leader), ", and a dotted line words against it."),
  ];
}
