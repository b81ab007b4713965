"""The latest scored events, read back from their predictions, to measure input drift on."""

import heapq
from collections.abc import Iterable
from contextlib import suppress

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.formats.predictions import decode_prediction
from stream_nb.model.batch import Batch, Values
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.quality.input_drift import (
    RECENT_BYTES,
    RECENT_EVENTS,
    InputDrift,
    measure_input_drift,
)
from stream_nb.service.outputs import prediction_reader
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan_latest


def read_input_drift(cluster: Cluster, settings: Settings, model: Model) -> InputDrift:
    name = settings.topic("predictions")
    topic = cluster.topics([name]).get(name)
    back = 2 * RECENT_EVENTS  # each prediction may be followed by a transaction's marker
    records = scan_latest(cluster, topic, back) if topic and model.counts.classes else ()
    predictions = map(prediction_reader(settings).as_json, records)
    return measure_input_drift(model, scored_events(predictions, model.schema))


def scored_events(predictions: Iterable[Record], schema: Schema) -> Batch:
    """The latest by the events' own timestamps. Another model's predictions are left out."""

    def decoded() -> Iterable[tuple[tuple[int, int], int, Values]]:
        for record in predictions:
            with suppress(BadEvent):
                prediction = decode_prediction(record.value)
                if prediction.model.id == schema.model_id:
                    size = len(record.value or b"")
                    yield (prediction.time, record.offset), size, prediction.attributes

    events, room = [], RECENT_BYTES
    for _, size, raw in heapq.nlargest(RECENT_EVENTS, decoded(), key=lambda found: found[0]):
        if (room := room - size) < 0:
            break
        with suppress(BadEvent):
            events.append({name: a.read(raw.get(name)) for name, a in schema.attributes.items()})
    return Batch.of(events, schema.attributes)
