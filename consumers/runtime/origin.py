"""How a trainer claims an empty model topic, and checks a claimed one against its input."""

import logging
import uuid

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output
from stream_nb.formats.events.reader import counts_rows
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.operations.verify.findings import Findings
from stream_nb.operations.verify.history import History
from stream_nb.service.dead_letters import DeadLetters
from stream_nb.service.model_topic.records import COPY_KEY, ORIGIN_PREFIX, Origin
from stream_nb.service.model_topic.store import RETRAIN, ModelFollower, ModelStore
from stream_nb.service.settings import Settings
from stream_nb.service.topics import IF_COPIED, ids_differ

from .session import Session

log = logging.getLogger(__name__)


def ensure_origin(
    session: Session, follower: ModelFollower, store: ModelStore, settings: Settings
) -> None:
    """Write the origin, which records the model's schema and input, unless there is one.

    Several trainers may write one at once. They all read the topic back, and the first wins.
    """
    labeled, model = session.topics["labeled"], session.topics["model"]
    if store.origin is None:
        start = session.cluster.offsets(labeled.partitions, session.options.start)
        if start != session.cluster.offsets(labeled.partitions, "stable"):
            _require_no_copies(session, settings)
        origin = Origin(
            format=FORMAT,
            model=store.schema.model_id,
            schema=store.schema.stored(),
            topic=labeled.name,
            topic_id=labeled.id or "",
            start=[start[partition] for partition in labeled.partitions],
            offsets_are_rows=counts_rows(store.schema) and labeled.size == 1,
            calibrate=store.scoring.calibrate,
            trees=store.scoring.trees,
        )
        # A key of its own: under a shared one, compaction would let the loser replace the winner.
        _write(session, follower, ORIGIN_PREFIX + uuid.uuid4().hex.encode(), origin)

    assert store.origin
    if store.origin.topic != labeled.name:
        raise StreamNBError(
            f"The model in {model.name} learns from {store.origin.topic}, not {labeled.name}, "
            f"so its offsets do not apply. {RETRAIN}"
        )
    if ids_differ(store.origin.topic_id, labeled.id):
        if not session.options.accept_copied_topics:
            raise StreamNBError(
                f"The topic {labeled.name} was re-created after the model in {model.name} was "
                f"begun, so its offsets do not apply. {RETRAIN} {IF_COPIED}"
            )
        _check_copy(session, store, settings)
        _write(
            session, follower, COPY_KEY, store.origin.model_copy(update={"topic_id": labeled.id})
        )


def _require_no_copies(session: Session, settings: Settings) -> None:
    """A redriven copy is addressed to a group, and a model's group is named after its topic."""
    if DeadLetters(session.cluster, settings).any_redriven("trainer"):
        raise StreamNBError(
            f"Dead letters were sent back for an earlier model in {settings.topic('model')}. A new "
            "one there would learn both the originals and the copies. Name another topics.model."
        )


def _check_copy(session: Session, store: ModelStore, settings: Settings) -> None:
    """If the log up to the model's offsets gives the model's counts, those offsets still apply."""
    name, findings = session.topics["labeled"].name, Findings()
    log.info("%s has a new id. Recomputing the model from it.", name)
    history = History(
        session.cluster, store, settings, findings, is_copy=True, keep_alive=session.keep_alive
    )
    history.conclude()
    if findings.faults["wrong count"]:
        raise StreamNBError(
            f"{name} is not a copy, offset for offset, of the topic that the model learned from "
            f"({findings.examples[0]}). {RETRAIN}"
        )
    if history.available and history.is_whole:
        log.info("Accepting %s as a copy: it gives the model's counts.", name)
    else:
        why = history.removed or findings.examples[0]
        log.warning("Accepting %s as a copy only because its offsets fit (%s).", name, why)


def _write(session: Session, follower: ModelFollower, key: bytes, origin: Origin) -> None:
    value = origin.model_dump_json(by_alias=True, exclude_defaults=True).encode()
    with session.cluster.writer(session.max_bytes) as writer:
        writer.send([Output(session.topics["model"].name, key, value)])
        writer.flush()
    follower.catch_up("end", session.keep_alive)
