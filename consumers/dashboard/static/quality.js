// How well the model did on labelled events before it learned them.

import { lines, listing } from "./charts.js";
import { confusion } from "./confusion.js";
import { figure, html, note, show, warning } from "./dom.js";
import { clip, count, decimal, moment, percent, shortMoment } from "./format.js";
import { worstTenants } from "./tenants.js";

const SHARES = { ticks: [0, 0.25, 0.5, 0.75, 1], text: (share) => `${100 * share}%` };
const OURS = { name: "model", colour: "var(--ink)" };
const BASELINE = { name: "majority baseline", colour: "var(--faint)", dashed: true };

// The server's name for a figure, its fields for the model and the baseline, and how it is written.
export const ACCURACY = { name: "accuracy", title: "Accuracy", ours: "accuracy", theirs: "majority", text: percent };
export const LOG_LOSS = { name: "log loss", title: "Log loss", ours: "log_loss", theirs: "majority_log_loss", text: decimal };

// `lost` is the server's list of the figures in which the majority class did clearly better.
export const warningOf = (lost, name) => lost.includes(name) && "Worse than the majority";
const marked = (lost, name) => lost.includes(name) && html("span", { class: "loss" }, ` ${warningOf(lost, name)}`);

export function showQuality({ quality, tenants, tenant, worse: { lifetime: lost } }) {
  if (!quality.graded) return show("quality", note("No labelled event has been graded yet."));
  if (tenant) return show("quality", lifetime(quality, lost, tenant.name));
  const { history } = quality;
  // The first events cost so much that they would flatten all the rest, so only they may be cut off.
  const settled = history.length > 1 ? history.slice(1) : history;
  const top = Math.ceil(5 * Math.max(0.2, ...settled.flatMap((point) => [point.log_loss, point.majority_log_loss]))) / 5;
  const scale = { ticks: [0, top / 2, top], text: (loss) => loss.toFixed(1) };
  const charts = [overTime(ACCURACY, quality, lost, SHARES), overTime(LOG_LOSS, quality, lost, scale), calibration(quality.calibration)];
  show(
    "quality",
    quality.drift.last && warning(drift(quality.drift)),
    note(`The trainers graded ${count(quality.graded)} events, each before learning it.`),
    html("div", { class: "grid" }, charts, tenants ? worstTenants(tenants) : confusion(quality.confusion)),
  );
}

// Only the sums are kept for a tenant, so there is nothing to draw.
function lifetime(quality, lost, tenant) {
  const row = ({ name, title, ours, theirs, text }) => [title, [text(quality[ours]), marked(lost, name)], text(quality[theirs])];
  return [
    note(`The trainers graded ${count(quality.graded)} events of this tenant, ${clip(tenant, 60)}, each before learning it.`),
    listing(["", "model", "majority"], [ACCURACY, LOG_LOSS].map(row)),
  ];
}

const drift = ({ alerts, last }) =>
  `Drift: at ${moment(last.time)} the error rose from ${percent(last.error_before)} ` +
  `to ${percent(last.error_after)}. Alerts so far: ${count(alerts)}.`;

function overTime({ name, title, ours, theirs, text }, { history, ...total }, lost, y) {
  const ticks = history.length > 1 ? [0, history.length - 1] : [0];
  const points = (key) => history.map((point, at) => [at, Math.min(point[key], y.ticks.at(-1))]);
  const chart = lines(`${title} over time`, { ticks, text: (at) => shortMoment(history[at].time) }, y, [
    { ...OURS, points: points(ours) },
    { ...BASELINE, points: points(theirs) },
  ]);
  return figure(title, [`${text(total[ours])} · majority ${text(total[theirs])}`, marked(lost, name)], chart);
}

function calibration(bands) {
  const chart = lines("Accuracy by confidence", { ...SHARES, ticks: [0, 0.5, 1] }, SHARES, [
    { ...OURS, points: bands.map((band) => [band.confidence, band.accuracy]), dots: true },
    { ...BASELINE, name: "perfect", points: [[0, 0], [1, 1]] },
  ]);
  return figure("Calibration", "accuracy by confidence", chart);
}
