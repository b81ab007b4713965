"""A model's tenants, for `status` and `model`."""

from collections.abc import Sequence

from rich.table import Table

from stream_nb.operations.tenants import TenantSize, TenantsReport
from stream_nb.quality.tenants import TenantFigures

from ..terminal import console, decimal, percent, table

_MOST_LISTED = 20


def show_tenants(tenants: TenantsReport) -> None:
    out = console()
    out.print(f"\nTenants: {tenants['count']:,}. For one of them, add --tenant NAME.")
    if tenants["erased"] or tenants["skipped_events"]:
        erased = "Erased tenants: {erased:,}. Their labelled events skipped: {skipped_events:,}."
        out.print(erased.format_map(tenants))
    if tenants["worst"]:
        out.print("", worst_table(tenants["worst"]))


def worst_table(worst: Sequence[TenantFigures]) -> Table:
    rows = [
        [
            t["tenant"],
            f"{t['graded']:,}",
            percent(t["accuracy"]),
            percent(t["majority"]),
            decimal(t["log_loss"]),
        ]
        for t in worst
    ]
    return table(["worst tenants", "events", "accuracy", "majority class", "log loss"], rows)


def show_sizes(tenants: Sequence[TenantSize]) -> None:
    rows = [[t["tenant"], f"{t['events']:,}", f"{t['classes']:,}"] for t in tenants[:_MOST_LISTED]]
    console().print(table(["tenant", "events", "classes"], rows), "")
    if len(tenants) > len(rows):
        console().print(f"These are the largest of {len(tenants):,} tenants; --json has all.")
    console().print("For a tenant's probabilities, add --tenant NAME.")
