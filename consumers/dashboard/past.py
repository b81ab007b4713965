"""The routes that find and explain past predictions, and the jobs that read Kafka for them."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request

from stream_nb.common.errors import StreamNBError
from stream_nb.formats.predictions.record import Prediction, decode_prediction
from stream_nb.operations.why import Why, explain, explain_if_current
from stream_nb.operations.why.finding import Progress, find_latest, id_of, latest_of_tenant
from stream_nb.transport.cluster import Cluster

from ..web.bodies import StrictJSON, body_of
from .live import Live
from .shapes import JSON_BODY, Pending, Predictions, response
from .tenants import Tenant, chosen, required

_MOST_PREDICTIONS = 50
_PATIENCE_SECONDS = 1.0
_SEARCH_PATIENCE_SECONDS = 2.5
_WORKERS, _MOST_JOBS = 2, 32  # a worker may hold a copy of the model
_ABANDONED_SECONDS = 3

_Found = tuple[list[Prediction], str | None]
"""What a search of the topic found, and what there is to say about it."""


def past_routes(live: Live) -> APIRouter:
    routes, jobs = APIRouter(), Jobs()

    @routes.get("/api/predictions", responses={200: response(Predictions)})
    async def predictions(
        predicted: Annotated[str, Query(alias="class", description="The predicted class")] = "",
        id_part: Annotated[str, Query(alias="id", description="The id, or a part of it")] = "",
        tenant: Tenant = "",
    ) -> StrictJSON:
        """The newest predictions that match. An exact id is also looked for in the whole topic."""
        name, whose = id_part.strip(), chosen(live, tenant)
        latest = [prediction for _, prediction in live.predictions]
        among = [prediction for prediction in latest if whose in (None, prediction.tenant)]
        topics = tuple(live.topic_ids.values())
        job, said = None, None
        if name and latest and name not in map(id_of, among):
            job = jobs.get((name, whose, topics), partial(_of_id, live, name, whose))
        elif whose and latest and len(among) < min(_MOST_PREDICTIONS, len(latest)) and not name:
            erased = len(list(live.erasures))
            job = jobs.get((whose, erased, topics), partial(_of_tenant, live, whose))
        is_searching = bool(job and not await job.finishes(_SEARCH_PATIENCE_SECONDS))
        if job and is_searching:
            what = "this id" if name else "this tenant's predictions"
            said = f"Looking for {what}: {job.pending['done']:,} predictions read."
        elif job:
            try:
                older, said = job.result.result()
                among += [prediction for prediction in older if prediction not in among]
            except StreamNBError as error:
                job.abandon()  # The next request tries again.
                said = live.in_words(error)
        found = _matching(among, predicted, name)
        listing: Predictions = {
            "sampled": live.sampled,
            "searched": len(latest),
            "matches": len(found),
            "id_search": _hidden_id(among, predicted, name) or said,
            "is_searching": is_searching,
            "predictions": found[:_MOST_PREDICTIONS],
        }
        return StrictJSON(listing)

    @routes.get(
        "/api/predictions/{id:path}",
        responses={200: response(Why), 404: {"description": "No prediction has that id"}},
    )
    async def why_by_id(id: str, request: Request, tenant: Tenant = "") -> StrictJSON:
        """The latest prediction of an id, with the evidence of the model that made it."""
        job = jobs.get(
            object(), partial(_find_and_explain, live, id.strip(), required(live, tenant))
        )
        while not await job.finishes(_PATIENCE_SECONDS):
            if await request.is_disconnected():
                raise HTTPException(408)
        return StrictJSON(job.result.result())

    @routes.post(
        "/api/why",
        openapi_extra=JSON_BODY,
        responses={200: response(Why), 202: response(Pending, "Under way: ask again at once")},
    )
    async def why(request: Request) -> StrictJSON:
        """The same for a prediction that you have, with progress where it takes long."""
        body = await body_of(request)
        job = jobs.get(body, partial(_explain, live, decode_prediction(body)))
        if not await job.finishes(_PATIENCE_SECONDS):
            return StrictJSON(job.pending, 202)
        job.abandon()  # Today's answer must not grow old.
        return StrictJSON(job.result.result())

    return routes


def _matching(among: list[Prediction], predicted: str, id_part: str) -> list[Prediction]:
    """The predictions that match the filters. Those with exactly that id come first."""
    found = [each for each in among if predicted in ("", each.prediction)]
    if not id_part:
        return found
    found = [each for each in found if id_part in id_of(each)]
    return sorted(found, key=lambda each: id_of(each) != id_part)


def _hidden_id(among: list[Prediction], predicted: str, name: str) -> str | None:
    exact = [each.prediction for each in among if name and id_of(each) == name]
    if exact and predicted not in ("", *exact):
        return f"The class filter hides the id {name}, for which it said {exact[0] or 'nothing'}."
    return None


def _of_id(live: Live, name: str, tenant: str | None, progress: Progress) -> _Found:
    with Cluster(live.settings.kafka) as cluster:
        search = find_latest(cluster, live.settings, name, progress, tenant)
    return ([search.found], None) if search.found else ([], search.not_found(name))


def _of_tenant(live: Live, tenant: str, progress: Progress) -> _Found:
    with Cluster(live.settings.kafka) as cluster:
        return latest_of_tenant(cluster, live.settings, tenant, _MOST_PREDICTIONS, progress), None


def _find_and_explain(live: Live, name: str, tenant: str | None, progress: Progress) -> Why:
    if not name:
        raise HTTPException(404, "The id is empty.")
    found, why_not = _of_id(live, name, tenant, progress)
    if not found:
        raise HTTPException(404, why_not)
    return _explain(live, found[0], progress)


def _explain(live: Live, prediction: Prediction, progress: Progress) -> Why:
    with live.store() as store:
        if why := explain_if_current(prediction, store, store.scoring):
            return why
    with Cluster(live.settings.kafka) as cluster:
        return explain(cluster, live.settings, prediction, progress)


class Job:
    """One long read of Kafka. It is cancelled once nobody waits for its result."""

    def __init__(self, pool: ThreadPoolExecutor, work: Callable[[Progress], Any]) -> None:
        self.pending = Pending(stage="Waiting for its turn", done=0, total=0)
        self._asked_at = time.monotonic()
        self.result: Future[Any] = pool.submit(self._run, work)

    @property
    def is_abandoned(self) -> bool:
        return time.monotonic() - self._asked_at > _ABANDONED_SECONDS

    def abandon(self) -> None:
        self._asked_at = -math.inf

    async def finishes(self, seconds: float) -> bool:
        self._asked_at = began = time.monotonic()
        while not self.result.done() and self._asked_at - began < seconds:
            await asyncio.sleep(0.02)
            self._asked_at = time.monotonic()
        return self.result.done()

    def _run(self, work: Callable[[Progress], Any]) -> Any:
        self._progress("Starting", 0, 0)
        return work(self._progress)

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self.is_abandoned:
            raise CancelledError
        self.pending = Pending(stage=stage, done=done, total=total)


class Jobs:
    """Runs long reads of Kafka, a few at a time. Only the event loop's thread may call it."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_WORKERS)
        self._jobs: dict[Hashable, Job] = {}

    def get(self, key: Hashable, work: Callable[[Progress], Any]) -> Job:
        """Return the job with this key if somebody still waits for it, or else start a new one."""
        for old in [old for old, job in self._jobs.items() if job.is_abandoned]:
            self._jobs.pop(old).result.cancel()
        if key not in self._jobs:
            if sum(not job.result.done() for job in self._jobs.values()) >= _MOST_JOBS:
                raise StreamNBError("Too many searches are under way. Try again in a moment.")
            self._jobs[key] = Job(self._pool, work)
        return self._jobs[key]
