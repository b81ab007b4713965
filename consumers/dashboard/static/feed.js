// The list of predictions, and the evidence of the chosen one.

import { call, inWords } from "./api.js";
import { byId, html, note, show } from "./dom.js";
import { confidence, evidence, explainsItself, outcome, verdict } from "./explanation.js";
import { clip, count, shown } from "./format.js";

const [list, classFilter, idFilter] = ["feed", "class-filter", "id-filter"].map(byId);
let paused = false;
let chosen = null;
let latestRequest = 0;

export function offerClasses(classes) {
  const offered = new Set([...classFilter.options].map((option) => option.value));
  const fresh = classes.filter((label) => !offered.has(label));
  classFilter.append(...fresh.map((label) => html("option", { value: label }, label)));
}

export async function refreshFeed(filterChanged = false) {
  // Rows stand still under the keyboard's focus too.
  if (!filterChanged && (paused || list.querySelector(":focus-visible"))) {
    return show("feed-note", paused ? "Paused." : "Paused while the focus is in the list.");
  }
  const request = ++latestRequest;
  const filter = new URLSearchParams({ class: classFilter.value, id: idFilter.value });
  const { predictions, sampled, searched } = await call(`api/predictions?${filter}`);
  if (request !== latestRequest || (paused && !filterChanged)) return;

  const rows = new Map([...list.children].map((row) => [row.dataset.key, row]));
  const wanted = predictions.map((prediction) => rows.get(key(prediction)) ?? row(prediction));
  for (const old of rows.values()) if (!wanted.includes(old)) old.remove();
  wanted.forEach((row, at) => row === list.children[at] || list.insertBefore(row, list.children[at]));
  show("feed-note", describe(predictions.length, searched), sampled && " The stream is fast, so this is a sample.");
}

const key = ({ source, time }) => `${source.partition}/${source.offset}/${time}`;

function describe(found, searched) {
  if (!searched) return "No predictions yet. Send events with: stream-nb replay FILE --unlabeled";
  return found ? "Newest first." : `None of the latest ${count(searched)} matches.`;
}

const fields = (values) => Object.entries(values).map(([name, value]) => `${name} = ${shown(value)}`).join(" · ");

function row(prediction) {
  const button = html(
    "button",
    { type: "button", tabindex: -1 },
    html("span", {}, clip(String(prediction.id ?? "–"), 100)),
    outcome(prediction),
    html("span", {}, confidence(prediction)),
    html("span", { class: "note" }, clip(fields(prediction.attributes), 200)),
  );
  button.addEventListener("click", (click) => explain(prediction, button, click));
  return html("li", { "data-key": key(prediction) }, button);
}

async function explain(prediction, button, click) {
  chosen?.removeAttribute("aria-current");
  (chosen = button).setAttribute("aria-current", "true");
  let reasons;
  try {
    const answer = explainsItself(prediction) ? prediction : await call("predict?prepared=true", prediction.attributes);
    reasons = [otherModel(prediction, answer), evidence(answer, prediction.attributes)];
  } catch (error) {
    reasons = html("p", { class: "notice" }, inWords(error));
  }
  if (chosen !== button) return;
  const kept = fields(prediction.kept ?? {});
  const id = html("span", { class: "note" }, String(prediction.id ?? ""));
  show("why", verdict(prediction, id), reasons, kept && note(clip(`Kept: ${kept}`, 400)));
  if (click.detail > 0) byId("why-card").scrollIntoView({ block: "nearest" });
}

// How many classes a prediction lists says nothing about its model.
const version = ({ top, classes, ...model }) => JSON.stringify(model);
const summary = ({ events, alpha, weights }) =>
  `${count(events)} events, alpha ${alpha}${weights ? `, weights ${weights}` : ""}`;

function otherModel({ model: then }, answer) {
  const now = answer.model;
  if (version(then) === version(now)) return null;
  const sum = ({ offsets }) => offsets.reduce((a, b) => a + b, 0);
  const which = then.id === now.id && sum(now) > sum(then) ? "a newer" : "another";
  return note(
    `This evidence comes from ${which} model (${summary(now)}) than the prediction did (${summary(then)}). `,
    answer.prediction === null ? "It abstains." : `It says ${answer.prediction}, ${confidence(answer)}.`,
  );
}

// The list is one stop for Tab. The arrow keys move within it.
list.tabIndex = 0;
list.addEventListener("keydown", (press) => {
  const here = press.target.closest("li");
  const steps = { ArrowDown: here ? here.nextSibling : list.firstChild, ArrowUp: here?.previousSibling };
  if (!Object.hasOwn(steps, press.key)) return;
  press.preventDefault();
  steps[press.key]?.firstChild.focus();
});

byId("pause").addEventListener("click", () => {
  paused = !paused;
  show("pause", paused ? "Resume" : "Pause");
  if (paused) show("feed-note", "Paused.");
});
for (const filter of [classFilter, idFilter]) {
  filter.addEventListener("input", () => refreshFeed(true).catch((error) => show("feed-note", inWords(error))));
}
