// The list of predictions.

import { call, inWords } from "./api.js";
import { byId, html, show } from "./dom.js";
import { confidence, outcome } from "./explanation.js";
import { clip, count, fields } from "./format.js";
import { narrowed, tenant } from "./tenants.js";
import { showWhy } from "./why.js";

const TYPING_MILLISECONDS = 250; // each id may start a search of the whole topic
const [list, classFilter, idFilter] = ["feed", "class-filter", "id-filter"].map(byId);
let listed = [];
let frozen = null; // while paused: what was listed at that moment
let chosen = null; // the key of the row that is explained
let latestRequest = 0;
let typing = null;
let isPointedAt = false;
let isSearching = false; // What the user asked for is shown when it is found, wherever the pointer is.

export function clearFeed() {
  latestRequest++;
  frozen &&= [];
  chosen = null;
  isSearching = false;
  showRows([]);
}

// Rows stand still while somebody is aiming at one, or reading further down.
function reasonToHold() {
  if (!listed.length) return null;
  if (list.querySelector(":focus-visible")) return "the focus is in the list";
  if (isPointedAt) return "the pointer is on the list";
  return list.scrollTop > 0 ? "the list is scrolled down" : null;
}

export async function refreshFeed(wasAskedFor = false) {
  if (frozen) return filterFrozen();
  if (typing) return;
  const holds = () => !wasAskedFor && !isSearching && reasonToHold();
  if (holds()) return show("feed-note", `Paused while ${holds()}.`);
  const request = ++latestRequest;
  const answer = await call(narrowed("api/predictions", { class: classFilter.value, id: idFilter.value }));
  if (request !== latestRequest || frozen || holds()) return;
  if (wasAskedFor || !(isSearching && answer.is_searching)) showRows(answer.predictions);
  isSearching = answer.is_searching;
  list.scrollTop = 0;
  show("feed-note", describe(answer));
}

function describe({ predictions, matches, searched, sampled, id_search: idSearch, is_searching: searching }) {
  if (!searched) return "No predictions yet.";
  const exact = predictions.length > 0 && isExact(predictions[0]);
  const sentences = [
    idSearch,
    matches || searching ? (exact ? "The exact id first, then the newest." : "Newest first.") : `None of the latest ${count(searched)} matches.`,
    matches > predictions.length && `These are ${predictions.length} of ${count(matches)}${matches < searched ? ` matches among the latest ${count(searched)}` : ""}.`,
    sampled && "The stream is fast, so this is a sample.",
  ];
  return sentences.filter(Boolean).join(" ");
}

const isExact = ({ id }) => id !== null && String(id) === idFilter.value.trim();

const matches = ({ id, prediction }, label = classFilter.value, part = idFilter.value.trim()) =>
  ["", prediction].includes(label) && String(id ?? "").includes(part);

// The rows that a filter hides are kept too, for when it is cleared.
async function pause() {
  const mine = (frozen = [...listed]);
  if (!classFilter.value && !idFilter.value.trim()) return;
  const wasShown = new Set(mine.map(key));
  const [label, part] = [classFilter.value, idFilter.value.trim()];
  const { predictions } = await call(narrowed("api/predictions"));
  mine.push(...predictions.filter((prediction) => !wasShown.has(key(prediction)) && !matches(prediction, label, part)));
  mine.sort((a, b) => b.time - a.time);
}

function filterFrozen() {
  const found = frozen.filter((prediction) => matches(prediction)).sort((a, b) => isExact(b) - isExact(a));
  const outcome = found.length ? `${found.length} of these ${frozen.length} match.` : `None of these ${frozen.length} matches.`;
  const hidden = frozen.some(isExact) && !found.some(isExact) && " The class filter hides that id.";
  showRows(found);
  show("feed-note", "Paused.", hidden, found.length < frozen.length && ` ${outcome} Resume to search them all.`);
}

function showRows(predictions) {
  listed = predictions;
  show("feed", predictions.map(row));
}

const key = ({ source, time, tenant, id }) => JSON.stringify([source, time, tenant, id]);

function row(prediction) {
  const button = html(
    "button",
    { type: "button", tabindex: -1, "aria-current": key(prediction) === chosen },
    html("span", {}, prediction.tenant && !tenant && html("bdi", { class: "note" }, `${clip(prediction.tenant, 40)} `), clip(String(prediction.id ?? "–"), 100)),
    outcome(prediction),
    html("span", {}, confidence(prediction)),
    html("span", { class: "note" }, clip(fields(prediction.attributes), 200)),
  );
  return html("li", { "data-key": key(prediction) }, button);
}

list.addEventListener("click", (click) => {
  const prediction = listed[[...list.children].indexOf(click.target.closest("li"))];
  if (!prediction) return;
  chosen = key(prediction);
  showRows(listed);
  showWhy(prediction);
  // On a narrow screen the evidence is below the list, and so out of sight.
  const card = byId("why-card");
  if (click.detail > 0 && card.offsetTop > list.offsetTop) card.scrollIntoView();
});
list.addEventListener("pointerenter", () => (isPointedAt = true));
list.addEventListener("pointerleave", () => (isPointedAt = false));

// The list is one stop for Tab. The arrow keys move within it.
list.addEventListener("keydown", (press) => {
  const here = press.target.closest("li");
  const steps = { ArrowDown: here ? here.nextSibling : list.firstChild, ArrowUp: here?.previousSibling };
  if (!Object.hasOwn(steps, press.key)) return;
  press.preventDefault();
  steps[press.key]?.firstChild.focus();
});

function refreshNow() {
  typing = null;
  refreshFeed(true).catch((error) => show("feed-note", inWords(error)));
}

byId("pause").addEventListener("click", () => {
  if (frozen) frozen = null;
  else pause().catch((error) => show("feed-note", inWords(error)));
  show("pause", frozen ? "Resume" : "Pause");
  refreshNow();
});
classFilter.addEventListener("input", refreshNow);
idFilter.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(refreshNow, frozen ? 0 : TYPING_MILLISECONDS);
});
