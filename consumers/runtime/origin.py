"""How a trainer claims an empty model topic, and checks a claimed one against its input."""

import logging
import uuid

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.formats.events.reader import counts_rows
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.operations.verify.findings import Findings
from stream_nb.operations.verify.history import History
from stream_nb.service.dead_letters import DeadLetters
from stream_nb.service.model_topic.catalog import of_model
from stream_nb.service.model_topic.records import COPY_KEY, ORIGIN_PREFIX, Origin
from stream_nb.service.model_topic.store import RETRAIN, ModelFollower, ModelStore
from stream_nb.service.settings import Settings
from stream_nb.service.topics import IF_COPIED, ids_differ
from stream_nb.transport.cluster import Place

from .session import Session

log = logging.getLogger(__name__)


def ensure_origin(
    session: Session, follower: ModelFollower, store: ModelStore, settings: Settings
) -> None:
    """Write the origin, which records the model's schema and input, unless there is one.

    Several trainers may write one at once. They all read the topic back, and the first wins.
    """
    labeled, model = session.topics["labeled"], session.topics["model"]

    def write(origin: Origin, key: bytes) -> None:
        session.write_at_once(of_model(store.number, [origin.output(model.name, key)]))
        follower.catch_up("end", session.keep_alive)

    if store.origin is None:
        # A key of its own: under a shared one, compaction would let the loser replace the winner.
        key = ORIGIN_PREFIX + uuid.uuid4().hex.encode()
        write(_new_origin(session, store, settings), key)
    if store.origin is None:
        raise KafkaTrouble("A trainer with other settings has begun a model at the same moment.")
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
        write(store.origin.model_copy(update={"topic_id": labeled.id}), COPY_KEY)


def _new_origin(session: Session, store: ModelStore, settings: Settings) -> Origin:
    labeled, before = session.topics["labeled"], store.catalog.before(store.number)

    def offsets(place: Place) -> list[int]:
        found = session.cluster.offsets(labeled.partitions, place)
        return [found[partition] for partition in labeled.partitions]

    start, goal = offsets(session.options.start), offsets("stable")
    if before and isinstance(session.options.start, str):
        start = _start_of_successor(session, before.origin, offsets("first"))
    if before:
        differences = "; ".join(store.differences(before)) or "that one was dropped"
        log.info(
            "Beginning the model %s beside %s: %s.",
            store.schema.model_id,
            before.origin.model,
            differences,
        )
    if start != goal:
        _require_no_copies(session, settings, store.trainers)
    return Origin(
        format=FORMAT,
        model=store.schema.model_id,
        schema=store.schema.stored(),
        topic=labeled.name,
        topic_id=labeled.id,
        start=start,
        offsets_are_rows=counts_rows(store.schema) and labeled.size == 1,
        calibrate=store.scoring.calibrate,
        trees=store.scoring.trees,
        goal=goal if before else [],
    )


def _start_of_successor(session: Session, before: Origin, firsts: list[int]) -> list[int]:
    """A new model learns the same events as the old, even if `--start latest` is still given."""
    labeled = session.topics["labeled"]
    if before.topic != labeled.name:
        raise StreamNBError(
            f"The service learns from {before.topic}, not {labeled.name}. {RETRAIN}"
        )
    if ids_differ(before.topic_id, labeled.id):
        return firsts
    starts = list(map(before.start_of, range(len(firsts))))
    lost = sum(max(0, first - start) for first, start in zip(firsts, starts))
    if lost and not session.options.accept_lost_input:
        raise StreamNBError(
            f"These settings need a new model, but {labeled.name} has lost its start: retention "
            f"removed {lost:,} offsets that the model {before.model} has learned. To learn only "
            "what remains, add --accept-lost-input."
        )
    return list(map(max, starts, firsts))


def _require_no_copies(session: Session, settings: Settings, trainers: str) -> None:
    """A redriven copy is addressed to a group, and a model's group is named after its topic."""
    if DeadLetters(session.cluster, settings, trainers).any_redriven("trainer"):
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
