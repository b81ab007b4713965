// Rates, lag, the model's age and the dead letters.

import { html, note, notice, show } from "./dom.js";
import { count, duration, percent } from "./format.js";

const tile = (title, value, detail) =>
  html("div", {}, html("dt", {}, title), html("dd", {}, value), html("dd", { class: "note" }, detail));

export function showStatus({ consumers, model, quality, served, dead_letters: letters }) {
  const { recent } = quality;
  show(
    "tiles",
    Object.entries(consumers).map(([role, { rate, lag, members }]) =>
      tile(
        role[0].toUpperCase() + role.slice(1),
        `${count(rate)} /s`,
        `lag ${count(lag)} · ${members ? count(members) : "none"} running`,
      ),
    ),
    tile("Events learned", count(model.events), model.age_seconds === null ? "no model yet" : `last ${duration(model.age_seconds)} ago`),
    tile("Recent accuracy", percent(recent.accuracy), `majority class ${percent(recent.majority)}`),
    served ? servedTiles(served) : [],
  );
  notice("drift", quality.drift.last && drift(quality.drift));
  show("letters", letters.length ? letters.map(letter) : note("None."));
}

const servedTiles = ({ recent, accuracy, labelled_share: share, mean_delay_seconds: delay, abstained, predictions }) => [
  tile("Served accuracy", percent(recent.accuracy), `lifetime ${percent(accuracy)}`),
  tile("Got a label", percent(share), `after ${duration(delay)} on average`),
  abstained !== undefined && tile("Abstained", percent(abstained / predictions), `${count(abstained)} of ${count(predictions)}`),
];

const drift = ({ alerts, last }) =>
  `Drift: at ${new Date(last.time).toLocaleString("en-GB")} the error rose from ${percent(last.error_before)} ` +
  `to ${percent(last.error_after)}. Alerts so far: ${count(alerts)}.`;

const letter = ({ reason, detail, role, topic, partition, offset, value }) =>
  html(
    "div",
    { class: "letter" },
    html("b", {}, reason),
    detail,
    html("code", {}, value),
    note(`${role}, ${topic}, partition ${partition}, offset ${offset}`),
  );
