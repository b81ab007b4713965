"""What `status`, `model` and the page tell of a model's tenants."""

import heapq
from collections.abc import Mapping
from typing import TypedDict

from stream_nb.model.counts import Counts
from stream_nb.quality.quality import Quality
from stream_nb.quality.tenants import TenantFigures, worst_tenants
from stream_nb.quality.trend import Figures, Sums, Tally
from stream_nb.service.erasure.rules import Erasures, digest_of
from stream_nb.service.model_topic.store import ModelStore


class TenantsReport(TypedDict):
    count: int
    worst: list[TenantFigures]
    worst_served: list[TenantFigures]
    erased: int
    """How many tenants are erased, and have not been let in again."""
    skipped_events: int
    """How many labelled events came for erased tenants."""


class ChosenTenant(TypedDict):
    name: str
    erased: bool
    served: Figures | None
    """The quality of its served predictions, once a joiner has graded any."""


class TenantFields(TypedDict, total=False):
    """What a report gains if the model has tenants."""

    tenants: TenantsReport
    tenant: ChosenTenant
    """The tenant to which the model's size and the quality are narrowed, if one was chosen."""


class TenantSize(TypedDict):
    tenant: str
    events: int
    classes: int


def tenant_fields(
    store: ModelStore,
    quality: Quality,
    served: Mapping[str, Sums],
    erasures: Erasures,
    tenant: str | None,
) -> TenantFields:
    """`served` has the joiners' sums for each tenant. One tenant's report names no other."""
    fields = TenantFields()
    shut_out = erasures.shut_out_tenants()
    if store.schema.tenant:
        fields["tenants"] = {
            "count": len(store.model.counts.by_tenant()),
            "worst": [] if tenant else worst_tenants(quality.tenants),
            "worst_served": [] if tenant else worst_tenants(served),
            "erased": len(shut_out),
            "skipped_events": quality.shut_out,
        }
    if tenant:
        fields["tenant"] = {
            "name": tenant,
            "erased": digest_of(tenant) in shut_out,
            "served": Tally.of(served[tenant]).figures() if tenant in served else None,
        }
    return fields


def quality_of(tenant: str | None, quality: Quality) -> Quality:
    """One tenant's quality, or that of all. Only the lifetime figures are kept for a tenant."""
    if not tenant:
        return quality
    return Quality(total=Tally.of(sums)) if (sums := quality.tenants.get(tenant)) else Quality()


def tenant_sizes(counts: Counts, most: int | None = None, part: str = "") -> list[TenantSize]:
    """The tenants whose names hold `part` in any case. The largest comes first."""
    tenants, part = counts.by_tenant(), part.casefold()
    found = [(-sum(own.values()), name) for name, own in tenants.items() if part in name.casefold()]
    return [
        {"tenant": name, "events": -events, "classes": len(tenants[name])}
        for events, name in heapq.nsmallest(most or len(found), found)
    ]


def has_no_events(tenant: str) -> str:
    return f"The model has no events of the tenant {tenant!r}."
