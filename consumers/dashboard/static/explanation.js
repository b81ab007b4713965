// One prediction's evidence, as bars between the predicted class and its closest rival.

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
  const named = (label) => className(label, paint(label));
  const upFront = [start, ...main, rest].filter(Boolean);
  const largest = Math.max(1, ...[...upFront, ...minor].map(({ size }) => size ?? 0));

  // A term that rules a class out has null for its size.
  const bar = ({ title, toward, size }) => ({
    name: title,
    size: (toward === leader ? 1 : -1) * (size === null ? 1 : size / largest),
    text: size === null ? "certain" : "",
    colour: paint(toward),
  });
  const withFigures = (reason) => ({
    ...bar(reason),
    name: [reason.title, reason.weight !== null && html("span", { class: "note weight" }, `weight ${reason.weight.toFixed(2)}`)],
    text: `${reason.toward === leader ? "+" : "−"}${reason.size?.toFixed(2) ?? "∞"}`,
  });
  return [
    html("p", { class: "sentence" }, sentence),
    note("A bar to the left speaks for ", named(rival), ", and to the right for ", named(leader), "."),
    html("div", { class: "main-terms" }, bars(upFront.map(bar), true)),
    Object.entries(words).map(([name, pieces]) => markedText(name, pieces, account, paint)),
    model.weights && note("This model is calibrated: it adjusts the start and each term by how well they have predicted. So they can differ from the plain shares under Model."),
    skipped.length > 0 && note(`Skipped, as missing or unseen: ${skipped.join(", ")}.`),
    html(
      "details",
      {},
      html("summary", { class: "note" }, "All terms, with their figures"),
      note("The figures are log odds, which add up: 0.69 doubles the odds.", model.weights && ` Each includes its weight, from the set ${model.weights}.`),
      bars([start, ...main, ...minor].map(withFigures), true),
    ),
  ];
}

function markedText(name, pieces, { leader, rival }, paint) {
  const strongest = Math.max(...pieces.map(([, move]) => Math.abs(move)));
  const marked = pieces.map(([text, move]) => {
    if (!move) return text;
    const label = move > 0 ? leader : rival;
    const style = { "--colour": paint(label), "--heat": `${Math.round((MOST_HEAT * Math.abs(move)) / strongest)}%` };
    return html("mark", { class: move > 0 ? "for" : "against", style, title: `${Math.abs(move).toFixed(2)} for ${label}` }, text);
  });
  const [ours, theirs] = [leader, rival].map((label) => className(label, paint(label)));
  return [
    html("blockquote", { tabindex: 0, dir: "auto" }, marked),
    note(`In ${name}, a solid line marks words for `, ours, ", and a dotted line words for ", theirs, "."),
  ];
}
