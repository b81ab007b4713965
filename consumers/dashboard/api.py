"""The web application: who may call it, and the routes that answer from memory."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, cast

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.formats.events.codecs.json import decode
from stream_nb.formats.events.dead_letters import DeadLetter
from stream_nb.formats.events.fields import Event
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.predictions.record import (
    Explained,
    ModelVersion,
    explain_as_served,
)
from stream_nb.model.account import account_of
from stream_nb.model.description import why_skipped
from stream_nb.model.words import deciding_words
from stream_nb.operations.status import model_summary
from stream_nb.operations.tenants import has_no_events, quality_of, tenant_fields, tenant_sizes
from stream_nb.quality.input_drift import distances
from stream_nb.quality.trend import ENOUGH_LABELS, lost_figures
from stream_nb.service.model_topic.store import ModelStore

from ..web.access import CallerCheck, guarded_app
from ..web.bodies import Refusal, StrictJSON, body_of, refusal
from ..web.transforming import in_own_thread
from .excerpt import ModelAnswer
from .health import diagnose
from .letters import NO_LETTERS
from .live import Live
from .past import past_routes
from .profile import class_profile
from .shapes import (
    COMPONENTS,
    JSON_BODY,
    ClassProfile,
    LetterSummary,
    ModelExcerpt,
    Overview,
    TenantChoices,
    WhatIf,
    response,
)
from .tenants import Tenant, chosen, required

_STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_MOST_OFFERED = 20
_MOST_LETTERS = 10
_MOST_EXCERPTS = 16  # Each is one tenant's.


def create_app(live: Live, token: str | None, hosts: Sequence[str]) -> FastAPI:
    """Build the app. The Host header must be one of `hosts`. The page's files need no token."""
    app = guarded_app(hosts)

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/readyz", responses={503: {"description": "Loading, or cut off from Kafka"}})
    async def ready() -> Response:
        """Whether the model is loaded and Kafka answers."""
        return Response(status_code=503 if live.loading or live.problem else 200)

    @app.exception_handler(StreamNBError)
    async def refuse(_: Request, error: StreamNBError) -> StrictJSON:
        if isinstance(error, BadEvent):
            return StrictJSON(refusal(error), 422)
        return StrictJSON({"detail": live.in_words(error)}, 503)

    for routes in (_present_routes(live), past_routes(live)):
        app.include_router(routes, dependencies=[Depends(CallerCheck(token))])
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.openapi()["components"]["schemas"] |= COMPONENTS  # the document is cached
    return app


def _present_routes(live: Live) -> APIRouter:
    routes, model_answer = APIRouter(), lru_cache(_MOST_EXCERPTS)(partial(ModelAnswer, live))

    @routes.get("/api/status", responses={200: response(Overview)})
    def status(tenant: Tenant = "") -> StrictJSON:
        """The verdict on health, rates and lag, the model's quality, drift and dead letters."""
        return StrictJSON(_overview(live, chosen(live, tenant)))

    @routes.get("/api/model", responses={200: response(ModelExcerpt)})
    def model(tenant: Tenant = "") -> Response:
        """The priors, and each attribute's commonest values, Gaussians or most telling words."""
        return Response(model_answer(chosen(live, tenant))(), media_type="application/json")

    @routes.get("/api/class", responses={200: response(ClassProfile)})
    def one_class(label: str = "", tenant: Tenant = "") -> StrictJSON:
        """The values and words that set one class apart from the others."""
        whose = required(live, tenant)
        with live.steady_store() as store:
            return StrictJSON(class_profile(store.model.of(whose), label))

    @routes.get("/api/tenants", responses={200: response(TenantChoices)})
    def tenants(part: Annotated[str, Query(description="A part of the name")] = "") -> StrictJSON:
        """The largest tenants whose names hold that part."""
        with live.steady_store() as store:
            found = tenant_sizes(store.model.counts, _MOST_OFFERED, part.strip())
        return StrictJSON(TenantChoices(tenants=found))

    @routes.post("/api/what-if", openapi_extra=JSON_BODY, responses={200: response(WhatIf)})
    async def what_if(request: Request, tenant: Tenant = "") -> StrictJSON:
        """Score a form's fields, with a message for each one that is refused or skipped."""
        body = await body_of(request)
        return StrictJSON(await run_in_threadpool(_what_if, live, body, required(live, tenant)))

    @routes.post(
        "/predict",
        openapi_extra=JSON_BODY,
        responses={
            200: response(Explained),
            413: {"description": "The event is too large"},
            422: response(Refusal, "The event would be a dead letter"),
            503: {"description": "There is no model yet"},
        },
    )
    async def predict(request: Request) -> StrictJSON:
        """Score an event with the live model, as `predict --json` does. Publishes nothing."""
        body = await body_of(request)
        in_a_thread = in_own_thread if live.source.transform else run_in_threadpool
        event = await in_a_thread(lambda: _event(live, body))
        return await run_in_threadpool(_predict, live, event)

    return routes


def _event(live: Live, body: bytes) -> Event:
    """The event to score. The transform runs here, while the model is not locked."""
    with live.store() as store:
        reader = EventReader(store.schema)
    return live.source.to_score(decode(body), reader)


def _predict(live: Live, event: Event) -> StrictJSON:
    with live.store() as store:
        reader = EventReader(store.schema)
        model, values = store.model.of(reader.tenant(event)), reader.values(event)
        _require_model(live, store)
        version = ModelVersion.of(model, store.reached, store.scoring)
        found = explain_as_served(model, values, store.scoring)
        return StrictJSON(Explained.of(found, version))


def _what_if(live: Live, body: bytes, tenant: str | None) -> WhatIf:
    with live.store() as store:
        _require_model(live, store)
        if tenant and not store.model.of(tenant).events:
            raise HTTPException(404, has_no_events(tenant))
        return _score_form(store, tenant, decode(body))


def _require_model(live: Live, store: ModelStore) -> None:
    if not store.model.counts.events:
        raise HTTPException(503, live.why_no_model())


def _score_form(store: ModelStore, tenant: str | None, event: Event) -> WhatIf:
    """Score a form. It is told of all its bad fields at once, where an event stops at the first."""
    model, scoring = store.model.of(tenant), store.scoring
    values, messages = {}, {}
    for name in model.attributes.keys() & event.keys():
        try:
            values[name] = model.attributes[name].read(event[name])
        except BadEvent as error:
            messages[name] = str(error)
    if messages:
        return {"answer": None, "account": None, "words": {}, "messages": messages}
    found = explain_as_served(model, values, scoring)
    given = [name for name in found.skipped if event.get(name) is not None]
    words = deciding_words(model, event, found, scoring)
    return {
        "answer": Explained.of(found, ModelVersion.of(model, store.reached, scoring)),
        "account": account_of(found, event, scoring, model, words),
        "words": words,
        "messages": {name: why_skipped(model, name, event[name], values[name]) for name in given},
    }


def _overview(live: Live, tenant: str | None) -> Overview:
    with live.store() as store:
        model, quality = model_summary(store, tenant), store.quality
        tenants = tenant_fields(store, quality, live.served_by_tenant, live.erasures, tenant)
    letters = live.letters.get(tenant, NO_LETTERS)
    drift, shown = live.input_drift, quality_of(tenant, quality)
    served = tenants["tenant"]["served"] if tenant else live.served and live.served["recent"]
    spans = {
        "lifetime": shown.total.figures(),
        "recent": shown.recent().figures(),
        "served": served,
    }
    return {
        "name": live.settings.name,
        "loading": live.loading,
        "problem": live.problem,
        "health": diagnose(live, quality, letters),
        "worse": {
            span: lost_figures(figures) if figures else [] for span, figures in spans.items()
        },
        "enough_labels": ENOUGH_LABELS,
        "consumers": live.lags.consumers,
        "model": model,
        "quality": {**shown.report(), "history": shown.history()},
        "served": None if tenant else live.served,
        "input_drift": distances(drift),
        "input_drift_details": drift,
        "dead_letters": _latest_letters(letters),
        "dead_letter_summary": letters,
        "topic_ids": live.topic_ids,
        **tenants,
    }


def _latest_letters(summary: LetterSummary) -> list[DeadLetter]:
    letters = [letter for reason in summary["reasons"] for letter in reason["latest"]]
    letters.sort(key=lambda letter: -letter["time"])
    return [cast(DeadLetter, {**x, "value": x["value"][:300]}) for x in letters[:_MOST_LETTERS]]
