// What the model has learned.

import { call, inWords } from "./api.js";
import { bars, heatMap, lines, listing } from "./charts.js";
import { FEW, className, colour } from "./classes.js";
import { byId, figure, html, note, options, show, warning } from "./dom.js";
import { clip, count, own, percent, share, short } from "./format.js";
import { narrowed, tenant } from "./tenants.js";

const HOURS = 24;
const PROFILE_SECONDS = 10;
const REMARKS = { histogram: "in bins of about as many events", set: "shares of all members" };
const picker = byId("class-picker");
let profiled = { label: "", events: 0, at: 0 };

export function showModel(model, tenants) {
  const labels = Object.keys(model.classes);
  options("class-picker", "choose a class", labels.toSorted());
  byId("one-class").hidden = !labels.length;
  if (!model.events) return show("model", note("No model yet."));
  if (tenants && !tenant) return show("model", note("Each tenant has its own classes and tables. Choose one above."));
  showProfile(model.events);

  const classes = labels.sort((a, b) => model.classes[b] - model.classes[a]).slice(0, FEW).sort();
  const priors = classes.map((label) => ({
    name: className(label),
    size: model.priors[label] / Math.max(...Object.values(model.priors)),
    text: percent(model.priors[label]),
    colour: colour(label),
  }));
  const attributes = Object.entries(model.attributes);
  const described = attributes.filter(([, attribute]) => attribute.described);
  const isMany = labels.length > FEW;
  const views = { number: bells, time: timetables, text: isMany ? wordList : table, vector: vectorCounts };
  const view = ({ gaussians, kind }) => (kind === "number" && !gaussians ? table : (views[kind] ?? table));
  show(
    "model",
    note(
      `It predicts ${model.label}. The tables give P(value | class), with alpha ${model.alpha}.`,
      isMany && ` Shares and tables show the ${FEW} commonest of ${count(labels.length)} classes.`,
      described.length < attributes.length && ` These are the first of ${count(attributes.length)} attributes.`,
    ),
    html(
      "div",
      { class: isMany ? "grid roomy" : "grid" },
      figure("Classes", "share of the learned events", bars(priors)),
      described.map(([name, attribute]) => view(attribute)(name, attribute, classes)),
    ),
  );
}

async function showProfile(events) {
  const [label, asked] = [picker.value, tenant];
  const isFresh = events === profiled.events || Date.now() - profiled.at < 1000 * PROFILE_SECONDS;
  if (label === profiled.label && isFresh) return;
  profiled = { label, events, at: Date.now() };
  const figures = ({ attributes, units }) =>
    Object.entries(attributes).map(([name, values]) => {
      const [text, remark] = units[name] === "mean" ? [short, ""] : [share, `share of the ${units[name]}`];
      const rows = values.map((row) => [clip(row.value, 60), text(row.share), text(row.share_elsewhere)]);
      return figure(name, remark, rows.length ? listing(["", "in this class", "in the others"], rows) : note("Nothing stands out."));
    });
  const failure = (error) => {
    profiled.label = null; // so that the next refresh asks again
    return warning(inWords(error));
  };
  const parts = label && (await call(narrowed("api/class", { label })).then(figures, failure));
  if (label === picker.value && asked === tenant) show("profile", parts);
}

picker.addEventListener("input", () => showProfile(profiled.events));
document.addEventListener("tenant", () => {
  picker.value = "";
  showProfile(0);
});

function table(name, { kind, rows, values }, classes) {
  if (!rows.length) return figure(name, "", note("No value yet."));
  const some = kind === "text" ? "most telling words" : "commonest values";
  const remark = kind === "text" || values > rows.length ? `${some} of ${count(values)}` : own(REMARKS, kind);
  return heat(name, remark, kind, rows, classes);
}

// A column for each class would not fit, so each word names the one that it speaks for.
function wordList(name, { rows, values }) {
  const listed = rows.map(({ value, probabilities }) => {
    const [label, likelihood] = Object.entries(probabilities).reduce((a, b) => (b[1] > a[1] ? b : a));
    return [clip(value, 40), className(label), share(likelihood)];
  });
  return figure(name, `most telling words of ${count(values)}`, listing(["word", "speaks for", "P(word | class)"], listed));
}

// The hours and the weekdays each sum to one, so each has its own scale of heat.
const timetables = (name, { kind, rows }, classes) => [
  heat(name, "hour, in UTC", kind, rows.slice(0, HOURS), classes),
  heat(name, "weekday, in UTC", kind, rows.slice(HOURS), classes),
];

function heat(name, remark, kind, rows, classes) {
  const shares = rows.map(({ probabilities }) => classes.map((label) => own(probabilities, label)));
  const hottest = Math.max(...shares.flat());
  const body = shares.map((row, at) => {
    // Words are all rare, so each is set against its own likeliest and least likely class.
    const [floor, top] = kind === "text" ? [Math.min(...row), Math.max(...row)] : [0, hottest];
    const wasSeen = (column) => own(rows[at].counts, classes[column]) > 0;
    const cells = row.map((p, column) => ({ heat: wasSeen(column) ? (p - floor) / top : 0, text: share(p) }));
    return { name: clip(rows[at].value, 40), cells };
  });
  return heatMap(name, remark, "", classes, body);
}

function vectorCounts(name, { observed }, classes) {
  const rows = classes.map((label) => [className(label), count(own(observed, label))]);
  return figure(name, "a mean vector for each class", listing(["class", "vectors"], rows));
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
