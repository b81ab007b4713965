// The verdict at the top, and what to do about it.

import { byId, command, html, message, show } from "./dom.js";

export function showHealth({ state, findings }) {
  byId("health").dataset.state = state;
  const titles = findings.map(({ title, card }, at) => [at > 0 && " · ", card ? html("a", { href: `#${card}` }, title) : title]);
  show("verdict", titles.length ? titles : state === "healthy" ? "Healthy" : "Loading");
  show(
    "findings",
    findings.map(({ title, detail, command: text }) =>
      html("li", { "data-key": title }, findings.length > 1 && html("b", {}, `${title}. `), message(detail), " ", text && command(text)),
    ),
  );
}

export const showProblem = (title, detail) => showHealth({ state: "trouble", findings: [{ title, detail }] });
