// The chosen prediction's evidence, from the model that made it, with today's answer beside it.

import { inAddress, putInAddress } from "./address.js";
import { call, inWords } from "./api.js";
import { byId, html, message, note, show, warning } from "./dom.js";
import { confidence, evidence, outcome, verdict } from "./explanation.js";
import { clip, count, fields } from "./format.js";
import { startFrom } from "./what_if.js";

let chosen = null;

// An address that names a prediction is followed, unless the user has chosen one since.
export async function showLinked() {
  if (chosen || !inAddress("id")) return;
  const asked = { id: inAddress("id"), tenant: inAddress("of") || inAddress("tenant") };
  const mine = (chosen = {});
  let answer = { is_searching: true };
  while (answer.is_searching && chosen === mine) {
    show("why", note(answer.id_search ?? "Looking for the prediction…"));
    answer = await call(`api/predictions?${new URLSearchParams(asked)}`).catch((error) => ({ id_search: inWords(error) }));
  }
  if (chosen !== mine) return;
  const [first] = answer.predictions ?? [];
  if (first && String(first.id) === asked.id) showWhy(first);
  else show("why", warning(answer.id_search ?? "No prediction has that id."));
}

export function clearWhy() {
  chosen = null;
  putInAddress({ id: "", of: "" });
  show("why", note("Choose a prediction to see its evidence."));
}

export async function showWhy(prediction) {
  const mine = (chosen = { prediction });
  putInAddress({ id: String(prediction.id ?? ""), of: prediction.id !== null && prediction.tenant });
  const kept = fields(prediction.kept ?? {});
  const id = () => html("span", { class: "note" }, clip(String(prediction.id ?? ""), 100), prediction.tenant && ` of ${clip(prediction.tenant, 40)}`);
  const display = (...parts) =>
    chosen === mine && show("why", verdict(prediction, id()), parts, kept && note(clip(`Kept: ${kept}`, 400)));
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
