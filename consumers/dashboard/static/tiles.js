// Rates, lag, the model's age and its quality at a glance.

import { html, show } from "./dom.js";
import { count, duration, percent } from "./format.js";
import { ACCURACY, LOG_LOSS, warningOf } from "./quality.js";

const tile = (title, value, detail, alarm = null) =>
  html(
    "div",
    { "data-key": title, class: alarm ? "alarm" : "" },
    html("dt", {}, title),
    html("dd", {}, value),
    html("dd", { class: "note" }, detail),
    alarm && html("dd", { class: "note loss" }, alarm),
  );

export function showTiles({ consumers, model, quality, served, tenant, worse, enough_labels: enough }) {
  // A trainer's baseline is the class that it had learned most. A joiner's comes from hindsight.
  const baselines = { lifetime: "learned majority", recent: "learned majority", served: "commonest label" };
  function graded(title, span, figures, { name, ours, theirs, text } = ACCURACY) {
    const labels = `${count(figures.graded)} ${figures.graded === 1 ? "label" : "labels"}`;
    if (figures.graded < enough) return tile(title, "–", `${labels} so far; it takes ${enough}`);
    return tile(title, text(figures[ours]), [`${baselines[span]} ${text(figures[theirs])}`, html("br"), `on ${labels}`], warningOf(worse[span], name));
  }
  show(
    "tiles",
    Object.entries(consumers).map(([role, { rate, lag, members }]) =>
      tile(
        role[0].toUpperCase() + role.slice(1),
        `${count(rate)} /s`,
        [`lag ${count(lag)}`, html("br"), `${members ? count(members) : "none"} running`],
        lag > 0 && !members && "Work is waiting",
      ),
    ),
    tile("Events learned", count(model.events), tenant ? "of this tenant" : age(model.age_seconds)),
    tenant ? graded("Accuracy", "lifetime", quality) : graded("Recent accuracy", "recent", quality.recent),
    served && [graded("Recent served accuracy", "served", served.recent), graded("Recent served log loss", "served", served.recent, LOG_LOSS), labelTiles(served)],
    tenant?.served && graded("Served accuracy", "served", tenant.served),
  );
}

const age = (seconds) => (seconds === null ? "no model yet" : `last ${duration(seconds)} ago`);

const labelTiles = ({ labelled_share: share, mean_delay_seconds: delay, waiting_labels: waiting = 0, unmatched, abstained, predictions }) => [
  tile("Got a label", percent(share), delay === null ? "none yet" : `after ${duration(delay)} on average`),
  waiting + unmatched > 0 && tile("Unmatched labels", count(waiting + unmatched), `${count(waiting)} still wait for a prediction`),
  abstained !== undefined && tile("Abstained", percent(abstained / predictions), `${count(abstained)} of ${count(predictions)}`),
];
