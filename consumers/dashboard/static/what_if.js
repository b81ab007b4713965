// A form with a field for each attribute, which scores without publishing.

import { call, inWords } from "./api.js";
import { byId, html, message, note, show, warning } from "./dom.js";
import { evidence, verdict } from "./explanation.js";
import { own, shown } from "./format.js";
import { choose, narrowed } from "./tenants.js";

const HINTS = { set: "such as a|b", time: "a date and time", number: "a number", histogram: "a number", vector: "a list of numbers" };
let model = { attributes: {} };
let messages = {}; // For a field that was refused or skipped: why.
const untouched = new Map(); // For a field that still holds a prediction's value: that value, as it was sent.
let latestRequest = 0;

const inputs = () => Object.keys(model.attributes).map((name, at) => [name, byId(`input-${at}`)]);
const showFields = () => show("fields", Object.entries(model.attributes).map(field));

export function offerFields(latest) {
  if (latest.id !== model.id || Boolean(latest.events) !== Boolean(model.events)) clearAnswer();
  model = latest;
  showFields();
}

export function clearAnswer() {
  latestRequest++;
  showAnswer([]);
}

function showAnswer(parts, byField = {}) {
  messages = byField;
  showFields();
  show("what-if-answer", parts);
}

export function startFrom({ attributes, tenant }) {
  if (tenant) choose(tenant);
  untouched.clear();
  for (const [name, input] of inputs()) {
    const value = own(attributes, name) ?? "";
    input.value = Array.isArray(value) ? value.join("|") : shown(value);
    if (value !== "") untouched.set(input, value);
  }
  byId("what-if").requestSubmit();
  byId("what-if-card").scrollIntoView({ block: "nearest" });
}

// Numbers are typed as text too. A browser's number field would turn "12,5" into 125 in silence.
function field([name, { kind, choices }], at) {
  const common = { id: `input-${at}`, "aria-describedby": `message-${at}`, "aria-invalid": Object.hasOwn(messages, name) };
  const oneLine = { ...common, list: `choices-${at}`, autocomplete: "off", placeholder: HINTS[kind] ?? "" };
  const input = kind === "text" ? html("textarea", { ...common, rows: 2 }) : html("input", oneLine);
  const offered = html("datalist", { id: `choices-${at}` }, choices.toSorted().map((value) => html("option", { value })));
  const remark = html("p", { id: `message-${at}`, class: "note loss" }, own(messages, name));
  return html("div", { "data-key": model.id }, html("label", {}, name, input), offered, remark);
}

async function ask() {
  const event = Object.fromEntries(inputs().map(([name, input]) => [name, untouched.get(input) ?? (input.value || null)]));
  const { answer, account, words, messages: byField } = await call(narrowed("api/what-if"), event);
  return [answer ? [verdict(answer), evidence(answer, account, words)] : note("Not scored. Mend the marked fields."), byField];
}

byId("what-if").addEventListener("input", ({ target }) => {
  untouched.delete(target);
  latestRequest++;
  if (byId("what-if-answer").hasChildNodes()) show("what-if-answer", note("The fields have changed. Score them again."));
});

byId("what-if").addEventListener("submit", async (submission) => {
  submission.preventDefault();
  const request = ++latestRequest;
  const [parts, byField] = await ask().catch((error) => [warning(message(inWords(error)))]);
  if (request === latestRequest) showAnswer(parts, byField);
});
