// Asks for the present state once a second. Nothing queues up, however slow the browser is.

import { call, hasToken, setToken } from "./api.js";
import { assignColours } from "./classes.js";
import { byId, holdingStill, options, show } from "./dom.js";
import { showInputDrift } from "./drift.js";
import { clearFeed, refreshFeed } from "./feed.js";
import { showHealth, showProblem } from "./health.js";
import { showLetters } from "./letters.js";
import { showModel } from "./model.js";
import { showQuality } from "./quality.js";
import { narrowed, showPicker, tenant } from "./tenants.js";
import { showTiles } from "./tiles.js";
import { clearAnswer, offerFields } from "./what_if.js";
import { clearWhy, showLinked } from "./why.js";

let topicIds = {};
let wake = () => {};

const setState = (state) => (document.body.dataset.state = state);

function clearAnswers() {
  for (const clear of [clearFeed, clearWhy, clearAnswer]) clear();
}

// Answers stay on the page until they are replaced, unless their data was deleted.
function forgetDeleted(ids) {
  if (Object.entries(topicIds).some(([name, id]) => ids[name] !== id)) clearAnswers();
  topicIds = ids;
}

async function refresh() {
  const asked = tenant;
  const status = await call(narrowed("api/status"));
  show("name", status.name);
  document.title = `${status.name} · stream-nb`;
  showHealth(status.health);
  if (status.loading || status.problem) return setState(status.loading ? "loading" : "lost");

  const model = await call(narrowed("api/model"));
  if (asked !== tenant) return;
  const labels = Object.keys(model.classes).sort();
  forgetDeleted(status.topic_ids);
  assignColours(labels);
  options("class-filter", "any", labels);
  holdingStill(() => {
    offerFields(model);
    showPicker(status);
    showTiles(status);
    showQuality(status);
    showInputDrift(status.input_drift_details, status.tenants);
    showLetters(status.dead_letter_summary);
    showModel(model, status.tenants);
  });
  if (asked === tenant) document.body.classList.remove("of-another-tenant");
  setState("live");
  showLinked();
  await refreshFeed();
}

byId("login").addEventListener("submit", (submission) => {
  submission.preventDefault();
  setToken(byId("token").value);
});

document.addEventListener("tenant", () => {
  document.body.classList.add("of-another-tenant");
  clearAnswers();
  wake();
});

for (;;) {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    console.warn(error);
    setState(error.status === 401 ? "locked" : "lost");
    if (error.status === 401) showProblem("Locked", hasToken() ? "That is not the token." : "Give the token.");
    else showProblem("Disconnected", "The server does not answer, so what you see is old. Trying again.");
  }
  await new Promise((resolve) => setTimeout((wake = resolve), 1000));
}
