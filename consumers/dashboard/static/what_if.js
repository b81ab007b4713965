// A form with a field for each attribute, which scores without publishing.

import { call, inWords } from "./api.js";
import { byId, html, show } from "./dom.js";
import { evidence, verdict } from "./explanation.js";

const EXAMPLES = { set: "a|b", time: "2026-12-25T16:45Z" };
let schema = null;
let inputs = new Map();

export function offerFields(model) {
  const attributes = Object.entries(model.attributes);
  if (model.id !== schema) {
    schema = model.id;
    inputs = new Map(attributes.map(([name, { kind }], at) => [name, input(kind, at)]));
    byId("fields").replaceChildren(
      ...[...inputs].flatMap(([name, input], at) => [
        html("label", {}, name, input),
        html("datalist", { id: `choices-${at}` }),
      ]),
    );
  }
  attributes.forEach(([, { choices }], at) =>
    show(`choices-${at}`, choices.toSorted().map((value) => html("option", { value }))),
  );
}

function input(kind, at) {
  if (kind === "text") return html("textarea", { rows: 2 });
  if (kind === "number" || kind === "histogram") return html("input", { type: "number", step: "any" });
  return html("input", { list: `choices-${at}`, autocomplete: "off", placeholder: EXAMPLES[kind] ?? "" });
}

byId("what-if").addEventListener("submit", async (submission) => {
  submission.preventDefault();
  const event = Object.fromEntries([...inputs].map(([name, { value }]) => [name, value || null]));
  try {
    const answer = await call("predict?prepared=true", event);
    show("what-if-answer", verdict(answer), evidence(answer, event));
  } catch (error) {
    show("what-if-answer", html("p", { class: "notice" }, inWords(error)));
  }
});
