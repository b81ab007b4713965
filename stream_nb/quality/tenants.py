"""Quality by tenant, for `status`, `evaluate` and the page."""

import heapq
from collections.abc import Mapping

from stream_nb.quality.trend import Figures, Sums, Tally

ENOUGH_GRADED = 20


class TenantFigures(Figures):
    tenant: str


def figures_of(tenant: str, tenants: Mapping[str, Sums]) -> TenantFigures:
    tally = Tally.of(tenants[tenant]) if tenant in tenants else Tally()
    return {"tenant": tenant, **tally.figures()}


def worst_tenants(tenants: Mapping[str, Sums], most: int = 10) -> list[TenantFigures]:
    """The tenants with the lowest accuracy, among those with enough graded events to tell."""
    judged = [
        (sums[1] / sums[0], name) for name, sums in tenants.items() if sums[0] >= ENOUGH_GRADED
    ]
    return [figures_of(name, tenants) for _, name in heapq.nsmallest(most, judged)]
