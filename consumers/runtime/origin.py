"""How a trainer claims an empty model topic, and checks a claimed one against its input."""

import uuid

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output
from stream_nb.formats.versions import format_for
from stream_nb.service.state.follower import ModelFollower
from stream_nb.service.state.records import ORIGIN_PREFIX, Origin
from stream_nb.service.state.store import RETRAIN, ModelStore

from .session import Session


def ensure_origin(session: Session, follower: ModelFollower, store: ModelStore) -> None:
    """Write the origin, which records the model's schema and input, unless there is one.

    Several trainers may write one at once. They all read the topic back, and the first wins.
    """
    labeled, model = session.topics["labeled"], session.topics["model"]
    if store.origin is None:
        start = session.cluster.offsets(labeled.partitions, session.options.start)
        origin = Origin(
            format=format_for(store.schema.attributes.values()),
            model=store.schema.model_id,
            schema=store.schema.stored(),
            topic=labeled.name,
            topic_id=labeled.id,
            start=[start[partition] for partition in labeled.partitions],
        )
        # A key of its own: under a shared one, compaction would let the loser replace the winner.
        key = ORIGIN_PREFIX + uuid.uuid4().hex.encode()
        with session.cluster.writer(session.max_bytes) as writer:
            writer.send([Output(model.name, key, origin.model_dump_json(by_alias=True).encode())])
            writer.flush()
        follower.catch_up("end", session.keep_alive)

    assert store.origin
    if store.origin.topic_id != labeled.id:
        cause = (
            f"The topic {labeled.name} was re-created after the model in {model.name} was begun"
            if store.origin.topic == labeled.name
            else f"The model in {model.name} learns from {store.origin.topic}, not {labeled.name}"
        )
        raise StreamNBError(f"{cause}, so its offsets do not apply. {RETRAIN}")
