// The dead letters by reason. Each reason, and each of its latest letters, can be opened.

import { command, html, message, note, show } from "./dom.js";
import { clip, count, moment } from "./format.js";

export function showLetters({ total, only_latest: onlyLatest, reasons }) {
  if (!total) return show("letters", note("None."));
  show("letters", note(`${count(total)} ${onlyLatest ? "among the latest. Older ones are not counted" : "in all"}.`), reasons.map(group));
}

const group = ({ reason, total, waiting, cut, first, last, command: redrive, latest, remedy }) =>
  html(
    "details",
    { class: "reason", "data-key": reason },
    html("summary", {}, html("b", {}, reason), `${count(total)} in all · `, html("span", { class: "note" }, `${count(waiting)} to send back · latest at ${moment(last)}`)),
    waiting > 0 && remedy && html("p", {}, message(remedy)),
    waiting > 0 && html("p", {}, "Mend the cause, then send them back: ", command(`${redrive} --yes`)),
    cut > 0 && html("p", {}, `${count(cut)} were too large to keep whole, and cannot be sent back.`),
    note(`The first came at ${moment(first)}.`, total > latest.length && ` These are the latest ${latest.length}.`),
    html("div", {}, latest.map(letter)),
  );

const letter = ({ detail, role, topic, partition, offset, key, value, is_cut: isCut, time }) =>
  html(
    "details",
    { class: "letter", "data-stays": "", "data-key": `${role}/${topic}/${partition}/${offset}` },
    html("summary", {}, html("span", { class: "note" }, `${moment(time)} `), clip(detail, 300)),
    html("pre", {}, value, isCut && "…"),
    note(`The ${role} refused it at ${topic}, partition ${partition}, offset ${offset}.`, key !== null && ` Its key is ${key}.`),
  );
