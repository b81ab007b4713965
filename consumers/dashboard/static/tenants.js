// The tenant picker. It offers only the largest tenants that match what is typed, so any number will do.

import { inAddress, putInAddress } from "./address.js";
import { call } from "./api.js";
import { listing } from "./charts.js";
import { byId, html, note, show, wide } from "./dom.js";
import { clip, count, decimal, percent } from "./format.js";

const TYPING_MILLISECONDS = 150;
const picker = byId("tenant");
let typing = null;

// The chosen tenant's name. It is empty for all tenants.
export let tenant = (picker.value = inAddress("tenant"));

// The path, with these parameters and the chosen tenant.
export const narrowed = (path, parameters = {}) =>
  `${path}?${new URLSearchParams(tenant ? { ...parameters, tenant } : parameters)}`;

export function showPicker({ tenants, tenant: chosen, model }) {
  byId("tenant-picker").hidden = !tenants;
  if (!tenants) return choose("");
  if (!chosen) {
    const erased = tenants.erased + tenants.skipped_events > 0;
    return show("tenant-note", `Tenants: ${count(tenants.count)}.`, erased && ` Erased: ${count(tenants.erased)}. Their labelled events skipped: ${count(tenants.skipped_events)}.`);
  }
  const state = chosen.erased ? "This tenant is erased." : !model.events && "The model has no events of this tenant.";
  show("tenant-note", state, " Health and lag are of all tenants.");
}

export const worstTenants = ({ worst, worst_served: served }) => [
  wide("Worst tenants", "graded before learning", tenantList(worst)),
  served.length > 0 && wide("Worst tenants", "served predictions", tenantList(served)),
];

function tenantList(worst) {
  const link = (name) => html("button", { type: "button", class: "link", "data-tenant": name }, clip(name, 60));
  const rows = worst.map((row) => [link(row.tenant), count(row.graded), percent(row.accuracy), percent(row.majority), decimal(row.log_loss)]);
  const heads = ["tenant", "events", "accuracy", "majority", "log loss"];
  return rows.length ? listing(heads, rows) : note("No tenant has enough graded events yet.");
}

export function choose(name) {
  if (name === tenant) return;
  tenant = picker.value = name;
  putInAddress({ tenant });
  document.dispatchEvent(new Event("tenant"));
}

const matching = (part) => call(`api/tenants?${new URLSearchParams({ part })}`).then(({ tenants }) => tenants, () => []);

// A part of a name will do, if only one tenant has it.
async function chooseTyped() {
  const typed = picker.value.trim();
  choose(typed);
  const found = typed ? await matching(typed) : [];
  if (found.length === 1 && tenant === typed) choose(found[0].tenant);
}

async function offer() {
  const part = picker.value;
  const tenants = await matching(part);
  const option = ({ tenant: value, events }) => html("option", { value }, `${count(events)} events`);
  if (part === picker.value) show("tenant-choices", tenants.map(option));
}

picker.addEventListener("focus", offer);
picker.addEventListener("change", chooseTyped);
picker.addEventListener("input", () => {
  if (!picker.value) choose("");
  clearTimeout(typing);
  typing = setTimeout(offer, TYPING_MILLISECONDS);
});
byId("quality").addEventListener("click", ({ target }) => {
  if (!target.dataset.tenant) return;
  byId("quality-card").focus({ preventScroll: true }); // The list of tenants is about to go.
  choose(target.dataset.tenant);
});
