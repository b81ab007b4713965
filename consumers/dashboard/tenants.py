"""The `tenant` parameter of the routes, and the route that fills the page's picker."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from stream_nb.operations.tenants import tenant_sizes

from ..web.bodies import StrictJSON
from .live import Live
from .shapes import TenantChoices, response

_MOST_OFFERED = 20

Tenant = Annotated[str, Query(description="One tenant. A model without tenants ignores this.")]


def chosen(live: Live, tenant: str) -> str | None:
    return (tenant.strip() or None) if live.has_tenants else None


def required(live: Live, tenant: str) -> str | None:
    """The tenant, for a route that has no answer for all tenants together."""
    if live.has_tenants and not tenant.strip():
        raise HTTPException(422, "Choose a tenant. Each has its own model and its own ids.")
    return chosen(live, tenant)


def tenant_routes(live: Live) -> APIRouter:
    routes = APIRouter()

    @routes.get("/api/tenants", responses={200: response(TenantChoices)})
    def tenants(part: Annotated[str, Query(description="A part of the name")] = "") -> StrictJSON:
        """The largest tenants whose names hold that part."""
        with live.steady_store() as store:
            found = tenant_sizes(store.model.counts, _MOST_OFFERED, part.strip())
        return StrictJSON(TenantChoices(tenants=found))

    return routes
