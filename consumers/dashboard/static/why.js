// The chosen prediction's evidence, from the model that made it, with today's answer beside it.

import { call, inWords } from "./api.js";
import { html, message, note, show, warning } from "./dom.js";
import { confidence, evidence, outcome, verdict } from "./explanation.js";
import { clip, count, fields } from "./format.js";

let chosen = null;

export function clearWhy() {
  chosen = null;
  show("why", note("Choose a prediction to see its evidence."));
}

export async function showWhy(prediction) {
  const mine = (chosen = {});
  const kept = fields(prediction.kept ?? {});
  const id = html("span", { class: "note" }, String(prediction.id ?? ""), prediction.tenant && ` of ${prediction.tenant}`);
  const display = (...parts) =>
    chosen === mine && show("why", verdict(prediction, id.cloneNode(true)), parts, kept && note(clip(`Kept: ${kept}`, 400)));
  display(note("Reading the model…"));
  try {
    while (chosen === mine) {
      const answer = await call("api/why", prediction);
      if (!answer.stage) return display(reasons(answer));
      display(progress(answer));
    }
  } catch (error) {
    display(warning(message(inWords(error))));
  }
}

const progress = ({ stage, done, total }) => [
  note(`${stage}…`, total > 0 && ` ${count(done)} of ${count(total)}`),
  html("progress", total > 0 ? { value: done, max: total } : {}),
];

function reasons(why) {
  if (why.unexplained) return [warning(message(why.unexplained)), today(why)];
  const source = note(`The evidence of the model that made it, after ${count(why.model.events)} events.`);
  return [today(why), source, evidence(why, why.attributes, why.words)];
}

// How many classes a prediction lists says nothing about its model.
const version = ({ top, classes, ...model }) => JSON.stringify(model);

const today = ({ model, today: now }) =>
  now &&
  version(now.model) !== version(model) &&
  html("p", { class: "today" }, `Today's model, after ${count(now.model.events)} events: `, outcome(now), ` ${confidence(now)}`);
