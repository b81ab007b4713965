// A form with a field for each attribute, which scores without publishing.

import { call, inWords } from "./api.js";
import { byId, html, message, note, show, warning } from "./dom.js";
import { evidence, verdict } from "./explanation.js";
import { own, shown } from "./format.js";
import { choose, narrowed } from "./tenants.js";

const HINTS = { set: "such as a|b", time: "a date and time", number: "a number", histogram: "a number", vector: "a list of numbers" };
let schema = null;
let inputs = new Map();
const untouched = new Map(); // For a field that still holds a prediction's value: that value, as it was sent.
let hasModel = false;
let latestRequest = 0;

export function offerFields(model) {
  const attributes = Object.entries(model.attributes);
  if (model.id !== schema) {
    schema = model.id;
    inputs = new Map(attributes.map(([name, { kind }], at) => [name, input(kind, at)]));
    const field = ([name, input], at) =>
      html(
        "div",
        {},
        html("label", {}, name, input),
        html("datalist", { id: `choices-${at}` }),
        html("p", { id: `message-${at}`, class: "note loss" }),
      );
    byId("fields").replaceChildren(...[...inputs].map(field));
    clearAnswer();
  }
  if (hasModel !== model.events > 0) clearAnswer();
  hasModel = model.events > 0;
  attributes.forEach(([, { choices }], at) =>
    show(`choices-${at}`, choices.toSorted().map((value) => html("option", { value }))),
  );
}

export function clearAnswer() {
  latestRequest++;
  showMessages({});
  show("what-if-answer");
}

export function startFrom({ attributes, tenant }) {
  if (tenant) choose(tenant);
  untouched.clear();
  for (const [name, input] of inputs) {
    const value = own(attributes, name) ?? "";
    input.value = Array.isArray(value) ? value.join("|") : shown(value);
    if (value !== "") untouched.set(input, value);
  }
  byId("what-if").requestSubmit();
  byId("what-if-card").scrollIntoView({ block: "nearest" });
}

// Numbers are typed as text too. A browser's number field would turn "12,5" into 125 in silence.
function input(kind, at) {
  const described = { "aria-describedby": `message-${at}` };
  if (kind === "text") return html("textarea", { ...described, rows: 2 });
  return html("input", { ...described, list: `choices-${at}`, autocomplete: "off", placeholder: HINTS[kind] ?? "" });
}

function showMessages(messages) {
  [...inputs].forEach(([name, input], at) => {
    input.setAttribute("aria-invalid", Object.hasOwn(messages, name));
    show(`message-${at}`, own(messages, name));
  });
}

async function ask() {
  const event = Object.fromEntries([...inputs].map(([name, input]) => [name, untouched.get(input) ?? (input.value || null)]));
  const { answer, account, words, messages } = await call(narrowed("api/what-if"), event);
  return [answer ? [verdict(answer), evidence(answer, account, words)] : note("Not scored. Mend the marked fields."), messages];
}

byId("what-if").addEventListener("input", ({ target }) => {
  untouched.delete(target);
  latestRequest++;
  if (byId("what-if-answer").hasChildNodes()) show("what-if-answer", note("The fields have changed. Score them again."));
});

byId("what-if").addEventListener("submit", async (submission) => {
  submission.preventDefault();
  const request = ++latestRequest;
  const [parts, messages] = await ask().catch((error) => [warning(message(inWords(error))), {}]);
  if (request !== latestRequest) return;
  showMessages(messages);
  show("what-if-answer", parts);
});
