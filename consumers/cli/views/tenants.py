"""A model's tenants, for `status` and `model`."""

from collections.abc import Sequence

from stream_nb.operations.tenants import TenantSize, TenantsReport
from stream_nb.quality.tenants import TenantFigures

from ..terminal import console, table
from .quality import figures_table

_MOST_LISTED = 20


def show_tenants(tenants: TenantsReport) -> None:
    out = console()
    out.print(f"\nTenants: {tenants['count']:,}. For one of them, add --tenant NAME.")
    if tenants["erased"] or tenants["skipped_events"]:
        erased = "Erased tenants: {erased:,}. Their labelled events skipped: {skipped_events:,}."
        out.print(erased.format_map(tenants))
    _show_worst("worst tenants", tenants["worst"])
    _show_worst("worst tenants, as served", tenants["worst_served"])


def _show_worst(title: str, worst: Sequence[TenantFigures]) -> None:
    if worst:
        console().print("", figures_table(title, {found["tenant"]: found for found in worst}))


def show_sizes(tenants: Sequence[TenantSize]) -> None:
    rows = [[t["tenant"], f"{t['events']:,}", f"{t['classes']:,}"] for t in tenants[:_MOST_LISTED]]
    console().print(table(["tenant", "events", "classes"], rows), "")
    if len(tenants) > len(rows):
        console().print(f"These are the largest of {len(tenants):,} tenants; --json has all.")
    console().print("For a tenant's probabilities, add --tenant NAME.")
