// What the model has learned.

import { bars, heatMap, lines } from "./charts.js";
import { className, colour } from "./classes.js";
import { figure, html, note, show } from "./dom.js";
import { clip, count, percent, short } from "./format.js";

const HOURS = 24;

export function showModel(model, classes) {
  if (!model.events) {
    return show("model", note("No model yet. Run a trainer, and send labelled events with: stream-nb replay FILE"));
  }
  const priors = classes.map((label) => ({
    name: className(label),
    size: model.priors[label],
    text: percent(model.priors[label]),
    colour: colour(label),
  }));
  const attributes = Object.entries(model.attributes);
  const described = attributes.filter(([, attribute]) => attribute.described);
  const all = Object.keys(model.classes).length;
  show(
    "model",
    note(
      `It predicts ${model.label}. The tables give P(value | class), with alpha ${model.alpha}.`,
      all > classes.length && ` These are the commonest of ${count(all)} classes.`,
      described.length < attributes.length && ` These are the first of ${count(attributes.length)} attributes.`,
    ),
    html(
      "div",
      { class: "grid" },
      figure("Priors", "", bars(priors)),
      described.map(([name, attribute]) =>
        (attribute.gaussians ? bells : attribute.kind === "time" ? timetables : table)(name, attribute, classes),
      ),
    ),
  );
}

function table(name, { kind, rows, values }, classes) {
  if (!rows.length) return figure(name, "", note("No value yet."));
  const some = kind === "text" ? "most telling words" : "commonest values";
  const remark = kind === "text" || values > rows.length ? `${some} of ${count(values)}` : "";
  return figure(name, remark, heat(kind, rows, classes));
}

// The hours and the weekdays each sum to one, so each has its own scale of heat.
const timetables = (name, { kind, rows }, classes) => [
  figure(name, "hour, in UTC", heat(kind, rows.slice(0, HOURS), classes)),
  figure(name, "weekday, in UTC", heat(kind, rows.slice(HOURS), classes)),
];

function heat(kind, rows, classes) {
  const shares = rows.map(({ probabilities }) => classes.map((label) => probabilities[label]));
  const hottest = Math.max(...shares.flat());
  const text = (share) => (share < 0.001 && share > 0 ? `${(100 * share).toPrecision(1)}%` : percent(share));
  const body = shares.map((row, at) => ({
    name: clip(rows[at].value, 40),
    // Words are all rare, so each is set against its own likeliest class.
    cells: row.map((share) => ({ heat: share / (kind === "text" ? Math.max(...row) : hottest), text: text(share) })),
  }));
  return heatMap("", classes, body);
}

function bells(name, { gaussians, observed }, classes) {
  const varied = classes.filter((label) => observed[label] > 0 && gaussians[label].sd > 0);
  if (!varied.length) return figure(name, "", note("It has not varied yet."));
  const series = varied.map((label) => {
    const { mean, sd } = gaussians[label];
    const points = Array.from({ length: 49 }, (_, step) => step / 8 - 3).map((z) => [
      mean + z * sd,
      Math.exp((-z * z) / 2) / sd,
    ]);
    return { name: `${label}: ${short(mean)} ± ${short(sd)}`, points, colour: colour(label) };
  });
  const [xs, ys] = [0, 1].map((axis) => series.flatMap(({ points }) => points.map((point) => point[axis])));
  const [low, high] = [Math.min(...xs), Math.max(...xs)];
  const step = 10 ** Math.floor(Math.log10((high - low) / 4));
  const [from, to] = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
  const x = { ticks: [from, (from + to) / 2, to], text: short };
  const chart = lines(`The distribution of ${name} in each class`, x, { ticks: [0, Math.max(...ys)] }, series);
  return figure(name, "Gaussian", chart);
}
