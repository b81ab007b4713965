"""Shapes of input that must stay cheap to parse, score and serve. None needs a broker.

Each function takes a scale, 1 or 10, and measures one piece of work.
"""

import json
import logging
import random
import socket
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import accumulate
from typing import NamedTuple

import httpx

from benchmarks.tables import print_table
from consumers.dashboard.excerpt import ModelAnswer
from stream_nb.common.records import Record
from stream_nb.formats.events.parser import BatchParser
from stream_nb.model.scoring import Scoring
from stream_nb.service.settings import Settings
from tests.support.page import live_model, serving

_WORDS = [f"w{n}" for n in range(100_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_TEXT = Settings(label="y", attributes={"text": "text"}, calibrate=False)


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The most that the work had allocated at once, beside the model and the input."""


def measure(work):
    """The best of three runs. Tracing is slow, so memory is taken from a fourth."""
    seconds = min(_seconds(work) for _ in range(3))
    tracemalloc.start()
    try:
        work()
        return Cost(seconds, tracemalloc.get_traced_memory()[1] / 1e6)
    finally:
        tracemalloc.stop()


def text_batch(scale):
    """Parse and score 25 texts of 15 KB, on 1,000 classes."""
    model, rng = _text_model()._store.model, random.Random(2)
    records = _records({"text": _text(rng, 15_000)} for _ in range(25 * scale))
    parser = BatchParser(model.schema)
    return measure(lambda: model.score(parser.parse(records).batch, Scoring(calibrate=False)))


def long_request(scale):
    """POST /predict of a 50 KB text, on 1,000 classes."""
    event = {"text": _text(random.Random(2), 50_000 * scale)}
    with serving(_text_model()) as port, _client(port) as client:
        return measure(lambda: client.post("/predict", json=event).raise_for_status())


def bad_record(scale, bad=b'{"a0": 1, "n0": "many"}'):
    """Parse 1,000 records of 10 attributes, one of them bad."""
    attributes = {f"a{n}": "category" for n in range(5)} | {f"n{n}": "number" for n in range(5)}
    records = _records(dict.fromkeys(attributes, n % 50) for n in range(1000 * scale))
    if bad:
        records[len(records) // 2].value = bad
    parser = BatchParser(Settings(label="y", attributes=attributes).model_schema)
    return measure(lambda: parser.parse(records))


def model_page(scale):
    """Five calls at once for /api/model's answer, on 75,000 values."""
    live = _many_values(scale)
    with ThreadPoolExecutor(5) as pool:
        return measure(lambda: list(pool.map(ModelAnswer.__call__, [ModelAnswer(live)] * 5)))


def prediction_beside_model_page(scale):
    """The slowest POST /predict while /api/model describes 75,000 values."""
    live = _many_values(scale)
    with serving(live) as port, _client(port) as client, ThreadPoolExecutor(1) as pool:

        def predict():
            client.post("/predict", json={"a": 1}).raise_for_status()

        megabytes, page = measure(predict).megabytes, pool.submit(ModelAnswer(live))
        seconds = [_seconds(predict)]
        while not page.done():
            seconds.append(_seconds(predict))
        return Cost(max(seconds), megabytes)


def idle_connections(scale):
    """/readyz on a new connection, beside 26 that send nothing."""
    with serving(_many_values(0)) as port, _client(port) as client, ExitStack() as stack:
        for _ in range(26 * scale):
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        closing = {"Connection": "close"}
        return measure(lambda: client.get("/readyz", headers=closing).raise_for_status())


SHAPES = [
    text_batch,
    long_request,
    bad_record,
    model_page,
    prediction_beside_model_page,
    idle_connections,
]


def _seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _client(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120)


def _records(events):
    return [Record("", 0, at, 0, None, json.dumps(e).encode()) for at, e in enumerate(events)]


def _text(rng, size):
    return " ".join(rng.choices(_WORDS, cum_weights=_ZIPF, k=size // 3))[:size]


def _text_model():
    rng = random.Random(1)
    return live_model(_TEXT, [{"text": _text(rng, 1500), "y": n} for n in range(1000)])


def _many_values(scale):
    settings = Settings(label="y", attributes=dict.fromkeys("abc", "category"), calibrate=False)
    events = [dict.fromkeys("abc", n) | {"y": n % 2} for n in range(25_000 * scale)]
    return live_model(settings, events)


def _row(shape):
    costs = (f"{1000 * c.seconds:,.1f} ms, {c.megabytes:,.1f} MB" for c in map(shape, (1, 10)))
    return [shape.__doc__.removesuffix("."), *costs]


def serving_shapes(*_):
    logging.disable(logging.WARNING)  # the trainer rightly warns of these models
    print_table(["Shape", "1×", "10×"], map(_row, SHAPES))
