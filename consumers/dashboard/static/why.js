// The chosen prediction's evidence, from the model that made it, with today's answer beside it.

import { call, inWords } from "./api.js";
import { byId, html, message, note, show, warning } from "./dom.js";
import { confidence, evidence, outcome, verdict } from "./explanation.js";
import { clip, count, fields } from "./format.js";
import { startFrom } from "./what_if.js";

let chosen = null;

export function clearWhy() {
  chosen = null;
  show("why", note("Choose a prediction to see its evidence."));
}

export async function showWhy(prediction) {
  const mine = (chosen = { prediction });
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
  const tryIt = html("button", { type: "button", class: "link" }, "Change it in What if");
  return [evidence(why, why.account, why.words), today(why), source, tryIt];
}

// How many classes a prediction lists says nothing about its model.
const version = ({ top, classes, ...model }) => JSON.stringify(model);

const today = ({ model, today: now }) =>
  now &&
  version(now.model) !== version(model) &&
  html("p", { class: "today" }, `Today's model, after ${count(now.model.events)} events: `, outcome(now), ` ${confidence(now)}`);

byId("why").addEventListener("click", ({ target }) => target.matches("button") && startFrom(chosen.prediction));
