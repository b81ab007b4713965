// How well the model did on labelled events before it learned them.

import { lines, listing } from "./charts.js";
import { confusion } from "./confusion.js";
import { figure, html, note, show, warning } from "./dom.js";
import { clip, count, decimal, moment, percent, shortMoment } from "./format.js";
import { worstTenants } from "./tenants.js";

const SHARES = { ticks: [0, 0.25, 0.5, 0.75, 1], text: (share) => `${100 * share}%` };
const OURS = { name: "model", colour: "var(--ink)" };
const BASELINE = { name: "majority baseline", colour: "var(--faint)", dashed: true };

// `lost` is the server's list of the figures in which the majority class did clearly better.
export const warningOf = (lost, name) => lost.includes(name) && "Worse than the majority";

export function showQuality({ quality, tenants, tenant, worse }) {
  const lost = { accuracy: warningOf(worse.lifetime, "accuracy"), logLoss: warningOf(worse.lifetime, "log loss") };
  if (!quality.graded) return show("quality", note("No labelled event has been graded yet."));
  if (tenant) return show("quality", lifetime(quality, lost, tenant.name));
  const { history } = quality;
  // The first events cost so much that they would flatten all the rest, so only they may be cut off.
  const settled = history.length > 1 ? history.slice(1) : history;
  const top = Math.ceil(5 * Math.max(0.2, ...settled.flatMap((point) => [point.log_loss, point.majority_log_loss]))) / 5;
  const scale = { ticks: [0, top / 2, top], text: (loss) => loss.toFixed(1) };
  const remark = (text, ours, theirs, loss) => [`${text(ours)} · majority ${text(theirs)} `, loss && html("span", { class: "loss" }, loss)];
  show(
    "quality",
    quality.drift.last && warning(drift(quality.drift)),
    note(`The trainers graded ${count(quality.graded)} events, each before learning it.`),
    html(
      "div",
      { class: "grid" },
      figure("Accuracy", remark(percent, quality.accuracy, quality.majority, lost.accuracy), overTime("Accuracy", history, "accuracy", "majority", SHARES)),
      figure("Log loss", remark(decimal, quality.log_loss, quality.majority_log_loss, lost.logLoss), overTime("Log loss", history, "log_loss", "majority_log_loss", scale)),
      figure("Calibration", "accuracy by confidence", calibration(quality.calibration)),
      tenants ? worstTenants(tenants) : confusion(quality.confusion),
    ),
  );
}

// Only the sums are kept for a tenant, so there is nothing to draw.
function lifetime(quality, lost, name) {
  const ours = (text, loss) => [text, loss && html("span", { class: "loss" }, ` ${loss}`)];
  return [
    note(`The trainers graded ${count(quality.graded)} events of this tenant, ${clip(name, 60)}, each before learning it.`),
    listing(["", "model", "majority"], [
      ["Accuracy", ours(percent(quality.accuracy), lost.accuracy), percent(quality.majority)],
      ["Log loss", ours(decimal(quality.log_loss), lost.logLoss), decimal(quality.majority_log_loss)],
    ]),
  ];
}

const drift = ({ alerts, last }) =>
  `Drift: at ${moment(last.time)} the error rose from ${percent(last.error_before)} ` +
  `to ${percent(last.error_after)}. Alerts so far: ${count(alerts)}.`;

function overTime(title, history, ours, baseline, y) {
  const ticks = history.length > 1 ? [0, history.length - 1] : [0];
  const points = (key) => history.map((point, at) => [at, Math.min(point[key], y.ticks.at(-1))]);
  return lines(`${title} over time`, { ticks, text: (at) => shortMoment(history[at].time) }, y, [
    { ...OURS, points: points(ours) },
    { ...BASELINE, points: points(baseline) },
  ]);
}

function calibration(bands) {
  return lines("Accuracy by confidence", { ...SHARES, ticks: [0, 0.5, 1] }, SHARES, [
    { ...OURS, points: bands.map((band) => [band.confidence, band.accuracy]), dots: true },
    { ...BASELINE, name: "perfect", points: [[0, 0], [1, 1]] },
  ]);
}
