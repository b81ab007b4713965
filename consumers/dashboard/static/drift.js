// How far each attribute of the latest scored events is from the learned ones.

import { bars } from "./charts.js";
import { html, note, show } from "./dom.js";
import { count, percent, short } from "./format.js";

const MOST_ATTRIBUTES = 20;

export function showInputDrift({ events, attributes }, tenants) {
  if (tenants) return show("input-drift", note("This is not measured for a model with tenants."));
  const all = Object.entries(attributes).sort(([, a], [, b]) => b.drifting - a.drifting || b.distance - a.distance);
  if (!all.length) return show("input-drift", note("This needs a model, and scored events to compare with it."));
  const rows = all.slice(0, MOST_ATTRIBUTES).map(([name, { distance, drifting, moved }]) => ({
    name: [name, drifting && html("span", { class: "note loss" }, ` drifting: ${moved.map(inWords).join("; ")}`)],
    size: distance,
    text: distance.toFixed(2),
    colour: drifting ? "var(--bad)" : "var(--faint)",
  }));
  show(
    "input-drift",
    note(
      `The distance, from 0 to 1, of the last ${count(events)} scored events from the learned ones. Grey is no more than chance, or small.`,
      all.length > rows.length && ` These are the farthest of ${count(all.length)} attributes.`,
    ),
    bars(rows),
  );
}

function inWords({ value, learned, recent, is_share: isShare }) {
  const text = isShare ? percent : short;
  return `${value} went from ${text(learned)} to ${text(recent)}`;
}
