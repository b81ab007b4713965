// Asks for the present state once a second. Nothing queues up, however slow the browser is.

import { call, hasToken, setToken } from "./api.js";
import { chooseClasses } from "./classes.js";
import { byId, notice, show } from "./dom.js";
import { offerClasses, refreshFeed } from "./feed.js";
import { showModel } from "./model.js";
import { showQuality } from "./quality.js";
import { showStatus } from "./status.js";
import { offerFields } from "./what_if.js";

function setState(state, summary, problem) {
  document.body.dataset.state = state;
  byId("login").hidden = state !== "locked";
  show("connection", summary);
  notice("problem", problem);
}

async function refresh() {
  const status = await call("api/status");
  show("name", status.name);
  document.title = `${status.name} · stream-nb`;
  if (status.loading) return setState("loading", "Loading");
  if (status.problem) return setState("lost", "Kafka is not readable", status.problem);

  const model = await call("api/model");
  const classes = chooseClasses(model.classes);
  offerClasses(Object.keys(model.classes));
  offerFields(model);
  showStatus(status);
  showQuality(status.quality, classes);
  showModel(model, classes);
  await refreshFeed();
  setState("live", "Live");
}

byId("login").addEventListener("submit", (submission) => {
  submission.preventDefault();
  setToken(byId("token").value);
});

for (;;) {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    console.warn(error);
    if (error.status === 401) setState("locked", "Locked", hasToken() && "That is not the token.");
    else setState("lost", "Disconnected", "The server does not answer, so what you see is old. Trying again.");
  }
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
