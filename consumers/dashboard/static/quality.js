// How well the model did on labelled events before it learned them.

import { heatMap, lines } from "./charts.js";
import { className } from "./classes.js";
import { figure, html, note, show } from "./dom.js";
import { clock, count, own, percent } from "./format.js";

const SHARES = { ticks: [0, 0.25, 0.5, 0.75, 1], text: (share) => `${100 * share}%` };
const OURS = { name: "model", colour: "var(--ink)" };
const BASELINE = { name: "majority baseline", colour: "var(--faint)", dashed: true };

export function showQuality(quality, classes) {
  if (!quality.graded) return show("quality", note("No labelled event has been graded yet."));
  const { history } = quality;
  const worst = Math.max(...history.flatMap((point) => [point.log_loss, point.majority_log_loss]));
  const top = Math.ceil(worst * 5) / 5 || 1;
  const losses = { ticks: [0, top / 2, top], text: (loss) => loss.toFixed(1) };
  show(
    "quality",
    note(`The trainers graded ${count(quality.graded)} events, each before learning it.`),
    html(
      "div",
      { class: "grid" },
      figure("Accuracy", percent(quality.accuracy), overTime("Accuracy", history, "accuracy", "majority", SHARES)),
      figure("Log loss", quality.log_loss.toFixed(3), overTime("Log loss", history, "log_loss", "majority_log_loss", losses)),
      figure("Confusion", "", confusion(quality.confusion, classes)),
      figure("Calibration", "accuracy by confidence", calibration(quality.calibration)),
    ),
  );
}

function overTime(title, history, ours, baseline, y) {
  const ticks = history.length > 1 ? [0, history.length - 1] : [0];
  const points = (key) => history.map((point, at) => [at, point[key]]);
  return lines(`${title} over time`, { ticks, text: (at) => clock(history[at].time) }, y, [
    { ...OURS, points: points(ours) },
    { ...BASELINE, points: points(baseline) },
  ]);
}

function confusion(matrix, classes) {
  const rows = classes.map((truth) => {
    const counts = classes.map((predicted) => own(own(matrix, truth), predicted) ?? 0);
    const total = counts.reduce((a, b) => a + b, 0) || 1;
    return { name: className(truth), cells: counts.map((n) => ({ heat: n / total, text: count(n) })) };
  });
  return heatMap("true ↓ predicted →", classes, rows);
}

function calibration(bands) {
  return lines("Accuracy by confidence", { ...SHARES, ticks: [0, 0.5, 1] }, SHARES, [
    { ...OURS, points: bands.map((band) => [band.confidence, band.accuracy]), dots: true },
    { ...BASELINE, name: "perfect", points: [[0, 0], [1, 1]] },
  ]);
}
