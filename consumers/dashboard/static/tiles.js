// Rates, lag, the model's age and its quality at a glance.

import { html, show } from "./dom.js";
import { count, decimal, duration, percent } from "./format.js";
import { losses } from "./quality.js";

const tile = (title, value, detail, alarm = null) =>
  html(
    "div",
    { "data-key": title, class: alarm ? "alarm" : "" },
    html("dt", {}, title),
    html("dd", {}, value),
    html("dd", { class: "note" }, detail),
    alarm && html("dd", { class: "note loss" }, alarm),
  );

export function showTiles({ consumers, model, quality, served, tenant }) {
  show(
    "tiles",
    Object.entries(consumers).map(([role, { rate, lag, members }]) =>
      tile(
        role[0].toUpperCase() + role.slice(1),
        `${count(rate)} /s`,
        `lag ${count(lag)} · ${members ? count(members) : "none"} running`,
        lag > 0 && !members && "Work is waiting",
      ),
    ),
    tile("Events learned", count(model.events), tenant ? "of this tenant" : age(model.age_seconds)),
    tenant ? accuracyTile("Accuracy", quality) : accuracyTile("Recent accuracy", quality.recent),
    served ? servedTiles(served) : [],
    tenant?.served && accuracyTile("Served accuracy", tenant.served),
  );
}

const age = (seconds) => (seconds === null ? "no model yet" : `last ${duration(seconds)} ago`);

const accuracyTile = (title, figures) =>
  tile(title, percent(figures.accuracy), `majority ${percent(figures.majority)}`, losses(figures).accuracy);

const servedTiles = ({ recent, labelled_share: share, mean_delay_seconds: delay, abstained, predictions }) => [
  accuracyTile("Served accuracy", recent),
  tile("Served log loss", decimal(recent.log_loss), `majority ${decimal(recent.majority_log_loss)}`, losses(recent).logLoss),
  tile("Got a label", percent(share), `after ${duration(delay)} on average`),
  abstained !== undefined && tile("Abstained", percent(abstained / predictions), `${count(abstained)} of ${count(predictions)}`),
];
