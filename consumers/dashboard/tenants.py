"""The `tenant` parameter of the routes."""

from typing import Annotated

from fastapi import HTTPException, Query

from .live import Live

Tenant = Annotated[str, Query(description="One tenant. A model without tenants ignores this.")]


def chosen(live: Live, tenant: str) -> str | None:
    return (tenant.strip() or None) if live.has_tenants else None


def required(live: Live, tenant: str) -> str | None:
    """The tenant, for a route that has no answer for all tenants together."""
    if live.has_tenants and not tenant.strip():
        raise HTTPException(422, "Choose a tenant. Each has its own model and its own ids.")
    return chosen(live, tenant)
