// Bars, heat maps and line charts.

import { className, colour, swatch } from "./classes.js";
import { figure, html, svg, wide } from "./dom.js";

export const MOST_HEAT = 38; // percent of the colour. With more, text on it loses its contrast

// A row is { name, size, text, colour }. A size runs from 0, or from -1 if two-sided, to 1.
export function bars(rows, twoSided = false) {
  const [origin, span] = twoSided ? [50, 50] : [0, 100];
  const cells = rows.map(({ name, size, text, colour }) => {
    const style = {
      "--colour": colour,
      left: `${origin + span * Math.min(0, size)}%`,
      width: `${span * Math.abs(size)}%`,
    };
    const track = html("div", { class: twoSided ? "track two-sided" : "track" }, html("i", { style }));
    return [html("span", {}, name), track, html("span", {}, text)];
  });
  return html("div", { class: "bars" }, cells);
}

// A row is { name, cells }, with a { heat, text } for each class. Heat runs from 0 to 1.
export function heatMap(title, remark, corner, classes, rows) {
  const cell = ({ heat, text }, at) =>
    html("td", { style: { "--colour": colour(classes[at]), "--heat": `${Math.round(MOST_HEAT * heat)}%` } }, text);
  const table = frame([corner, ...classes.map((label) => className(label))], rows.map(({ name, cells }) => [name, cells.map(cell)]));
  const needsRoom = classes.length > 3 || classes.join("").length > 20;
  return (needsRoom ? wide : figure)(title, remark, table);
}

// A row is its name, and then what stands in each other column.
export const listing = (heads, rows) =>
  frame(heads, rows.map(([name, ...cells]) => [name, cells.map((cell) => html("td", {}, cell))]), "listing");

function frame(heads, rows, kind = "heat") {
  const top = html("tr", {}, heads.map((head) => html("th", { scope: "col" }, head)));
  const body = rows.map(([name, cells]) => html("tr", {}, html("th", { scope: "row" }, name), cells));
  const table = html("table", { class: kind }, html("thead", {}, top), html("tbody", {}, body));
  return html("div", { class: "scroll" }, table);
}

const [WIDTH, HEIGHT, RIGHT, TOP, BOTTOM] = [280, 160, 4, 8, 20];

// An axis is { ticks, text }, and runs from its first tick to its last.
// A series is { name, points, colour, dashed, dots }.
export function lines(description, x, y, series) {
  const left = y.text ? 36 : 4;
  const scale = ({ ticks }, from, to) => (value) =>
    +(from + ((to - from) * (value - ticks[0])) / (ticks.at(-1) - ticks[0] || 1)).toFixed(1);
  const [across, up] = [scale(x, left, WIDTH - RIGHT), scale(y, HEIGHT - BOTTOM, TOP)];
  const anchor = (at) => (at === 0 ? "start" : at === x.ticks.length - 1 ? "end" : "middle");

  const rules = (y.text ? y.ticks : y.ticks.slice(0, 1)).map((tick) => [
    svg("line", { class: "rule", x1: left, x2: WIDTH - RIGHT, y1: up(tick), y2: up(tick) }),
    y.text && svg("text", { x: left - 5, y: up(tick) + 4, "text-anchor": "end" }, y.text(tick)),
  ]);
  const labels = x.ticks.map((tick, at) =>
    svg("text", { x: across(tick), y: HEIGHT - 4, "text-anchor": anchor(at) }, x.text(tick)),
  );
  const curves = series.map(({ points, colour, dashed, dots }) => {
    const placed = points.map(([a, b]) => [across(a), up(b)]);
    const marks = dots || placed.length === 1 ? placed : [];
    return svg(
      "g",
      { style: { "--colour": colour } },
      svg("polyline", { class: dashed ? "curve dashed" : "curve", points: placed.join(" ") }),
      marks.map(([cx, cy]) => svg("circle", { class: "dot", cx, cy, r: 3 })),
    );
  });
  const view = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description };
  return [
    svg("svg", view, rules, labels, curves),
    html("p", { class: "legend" }, series.map(({ name, colour, dashed }) => swatch(name, colour, dashed))),
  ];
}
