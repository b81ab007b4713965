"""The routes of `serve`."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from msgspec import Raw
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException as StarletteException

from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.codecs.json import decode_any

from ..predictor import Predictor
from ..web.access import CallerCheck, guarded_app
from ..web.bodies import StrictJSON, body_of, refusal
from ..web.live_model import LiveModel
from ..web.transforming import in_own_thread
from .calls import Calls
from .metrics import ServeMetrics
from .recorder import Recorder

_LAST_SECONDS = 5  # for Kafka to take what is left, when the server stops
_LOOK_SECONDS = 1
_START_SECONDS = 30


def create_app(
    live: LiveModel, predictor: Predictor, token: str | None, hosts: Sequence[str]
) -> FastAPI:
    metrics, check_caller = ServeMetrics(live.settings.name), CallerCheck(token)
    metrics.following.set_function(lambda: not (live.loading or live.problem))
    recorder = Recorder(live.settings, metrics.dropped.inc)
    calls = Calls(live, predictor, recorder, metrics)

    def is_starting() -> bool:
        return live.loading or not recorder.has_tried

    async def keep_looking() -> None:
        while True:
            with live.store() as store:
                if live.has_loaded:
                    predictor.log_news(store)
            await asyncio.sleep(_LOOK_SECONDS)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=recorder.run, daemon=True).start()
        looking = asyncio.create_task(keep_looking())
        yield
        looking.cancel()
        recorder.finish(_LAST_SECONDS)

    async def predict(request: Request) -> Response:
        began, status = time.perf_counter(), 500
        try:
            await check_caller(request)
            # A proxy without health checks sends calls as soon as the port is open.
            while is_starting() and time.perf_counter() - began < _START_SECONDS:
                await asyncio.sleep(0.02)
            response = await _respond(live, calls, await body_of(request))
            status = response.status_code
            return response
        except StarletteException as error:
            status = error.status_code
            raise
        finally:
            metrics.seconds.labels(status).observe(time.perf_counter() - began)

    app = guarded_app(hosts, lifespan=lifespan, openapi_url=None)
    app.add_route("/predict", predict, ["POST"])  # A plain route is quicker than FastAPI's.

    @app.get("/healthz")
    async def alive() -> Response:
        return PlainTextResponse("ok\n")

    @app.get("/readyz")
    async def ready() -> Response:
        """It stays ready while Kafka is away, or an outage would take all servers out of use."""
        calls.most_events()
        if not recorder.has_tried:
            raise HTTPException(503, "Connecting to Kafka.")
        return PlainTextResponse("ok\n")

    @app.get("/metrics")
    async def figures() -> Response:
        with live.store() as store:
            if live.has_loaded:  # Zeros in the meantime would make old alerts look new.
                metrics.sample(predictor.readings(store))
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


async def _respond(live: LiveModel, calls: Calls, body: bytes) -> Response:
    try:
        given, most = decode_any(body), calls.most_events()
        values = given if isinstance(given, list) else [given]
        if len(values) > most:
            detail = f"the list has {len(values):,} events; this model takes {most:,} in a call"
            return StrictJSON(refusal(BadEvent("too-large", detail)), 413)
        if live.source.transform:
            prepared = await in_own_thread(lambda: calls.prepare(values))
        else:
            prepared = calls.prepare(values)
    except BadEvent as error:
        return StrictJSON(refusal(error), 422)
    answers = await calls.answer(prepared, most)
    bodies = [refusal(each) if isinstance(each, BadEvent) else Raw(each) for each in answers]
    if isinstance(given, list):
        return StrictJSON(bodies)
    return StrictJSON(bodies[0], 422 if isinstance(answers[0], BadEvent) else 200)
