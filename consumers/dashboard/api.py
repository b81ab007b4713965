"""The routes, and who may call them."""

import secrets
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from stream_nb.common.errors import BadEvent
from stream_nb.formats.codecs.json import decode
from stream_nb.formats.events import MAX_EVENT_BYTES
from stream_nb.formats.predictions import Explained, ModelVersion, to_json
from stream_nb.formats.reader import EventReader
from stream_nb.service.state.follower import no_model

from . import answers
from .excerpt import ModelAnswer
from .live import Live
from .shapes import COMPONENTS, ModelExcerpt, Overview, Predictions, Refusal, response

_STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_EVENT_BODY = {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}
Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class StrictJSON(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json(content)


def create_app(live: Live, token: str | None, hosts: Sequence[str]) -> FastAPI:
    """`hosts` are the names that the Host header may hold. The page's own files need no token."""
    # FastAPI's pages for OpenAPI load their scripts from a CDN.
    app = FastAPI(title="stream-nb", version=version("stream-nb"), docs_url=None, redoc_url=None)

    def authorize(credentials: Credentials) -> None:
        given = credentials.credentials if credentials else ""
        if token and not secrets.compare_digest(given.encode(), token.encode()):
            raise HTTPException(401, "This needs the token.", {"WWW-Authenticate": "Bearer"})

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/readyz", responses={503: {"description": "Loading, or cut off from Kafka"}})
    async def ready() -> Response:
        """Whether the model is loaded and Kafka answers."""
        return Response(status_code=503 if live.loading or live.problem else 200)

    app.include_router(_data_routes(live), dependencies=[Depends(authorize)])
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_EVENT_BYTES)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    app.openapi()["components"]["schemas"] |= COMPONENTS  # the document is cached
    return app


def _data_routes(live: Live) -> APIRouter:
    routes, model_answer = APIRouter(), ModelAnswer(live)

    @routes.get("/api/status", responses={200: response(Overview)})
    def status() -> StrictJSON:
        """The consumers' rates and lag, the model's age and quality, and recent dead letters."""
        return StrictJSON(answers.overview(live))

    @routes.get("/api/model", responses={200: response(ModelExcerpt)})
    def model() -> Response:
        """The priors, and each attribute's commonest values, Gaussians or most telling words."""
        return Response(model_answer(), media_type="application/json")

    @routes.get("/api/predictions", responses={200: response(Predictions)})
    def predictions(
        predicted: Annotated[str, Query(alias="class", description="The predicted class")] = "",
        id_part: Annotated[str, Query(alias="id", description="A part of the id")] = "",
    ) -> StrictJSON:
        """The newest predictions that match, out of the latest few or a sample of them."""
        return StrictJSON(answers.predictions(live, predicted, id_part))

    @routes.post(
        "/predict",
        openapi_extra={"requestBody": _EVENT_BODY},
        responses={
            200: response(Explained),
            413: {"description": "The event is too large"},
            422: response(Refusal, "The event would be a dead letter"),
            503: {"description": "There is no model yet"},
        },
    )
    async def predict(
        request: Request,
        prepared: Annotated[bool, Query(description="Skip the envelope and the transform")] = False,
    ) -> StrictJSON:
        """Score an event with the live model, as `predict --json` does. Publishes nothing."""
        return await run_in_threadpool(_predict, live, await _body(request), prepared)

    return routes


async def _body(request: Request) -> bytes:
    try:
        return await request.body()
    except ClientDisconnect:  # nobody hears the answer, but it keeps a traceback out of the log
        raise HTTPException(408, "The event did not arrive whole.") from None


def _predict(live: Live, body: bytes, prepared: bool) -> StrictJSON:
    with live.store() as store:
        try:
            reader, event = EventReader(store.schema), decode(body)
            values = reader.values(event if prepared else live.source.to_score(event, reader))
        except BadEvent as error:
            return StrictJSON(Refusal(reason=error.reason, detail=str(error)), 422)
        if not store.model.counts.events:
            loading = "The model is still loading." if live.loading else live.problem
            raise HTTPException(503, loading or str(no_model(live.settings)))
        version = ModelVersion.of(store.model, store.version(), live.settings.scoring)
        return StrictJSON(Explained.of(store.model.explain(values, live.settings.scoring), version))
