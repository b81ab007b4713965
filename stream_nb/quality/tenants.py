"""Quality by tenant, for `status`, `evaluate` and the page."""

import heapq
from collections.abc import Mapping

from stream_nb.quality.trend import Figures, Sums, Tally

ENOUGH_GRADED = 20
_MOST_LISTED = 10


class TenantFigures(Figures):
    tenant: str


def worst_tenants(tenants: Mapping[str, Sums]) -> list[TenantFigures]:
    """The tenants with the lowest accuracy, among those with enough graded events to tell."""
    judged = [
        (sums[1] / sums[0], name) for name, sums in tenants.items() if sums[0] >= ENOUGH_GRADED
    ]
    worst = heapq.nsmallest(_MOST_LISTED, judged)
    return [{"tenant": name, **Tally.of(tenants[name]).figures()} for _, name in worst]
