"""Only one model's joiners may write to a labelled topic, or events would be learned twice."""

import json
import logging

from stream_nb.common.errors import StreamNBError
from stream_nb.formats.events.headers import RETRACT_HEADER, TIME_HEADER
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster, Topic
from stream_nb.transport.scan import scan_latest

from ..runtime.session import Session

log = logging.getLogger(__name__)

_LATEST_OFFSETS = 200
_ONLY_GRADE = 'For a second model, set joiner.learn = "never", which only grades.'


def note_for_others(settings: Settings) -> str:
    """A note of the topic that this joiner writes. Other joiners find it beside its offsets."""
    learns = settings.joiner.learn != "never"
    return json.dumps({"writes": settings.topic("labeled") if learns else None})


def refuse_other_joiners(session: Session, settings: Settings) -> None:
    if settings.joiner.learn != "never" and (others := _other_groups(session, settings)):
        raise StreamNBError(
            f"Another joiner (group {', '.join(others)}) writes to {settings.topic('labeled')}, so "
            f"events would be learned twice. {_ONLY_GRADE} If the other joiner is gone for good, "
            "delete its group."
        )


def refuse_joined_history(session: Session, settings: Settings) -> None:
    """Keep a new joiner from joining again what an earlier one has joined."""
    # With one topic for both inputs, what `seed` writes looks like joined events.
    if settings.joiner.learn == "never" or settings.shares_input:
        return
    topic = session.topics["labeled"]
    if session.options.start == "first" and _has_joined_events(session.cluster, topic):
        raise StreamNBError(
            f"Another joiner has written to {topic.name}, so events would be learned twice. "
            f"{_ONLY_GRADE} If the other joiner is gone for good, start with --start latest."
        )


def _other_groups(session: Session, settings: Settings) -> list[str]:
    found, note = [], note_for_others(settings)
    try:
        for group in session.cluster.groups():
            if group.endswith(".joiner") and group != settings.group("joiner"):
                if any(at.metadata == note for at in session.cluster.group_offsets(group).values()):
                    found.append(group)
                session.keep_alive()
    except StreamNBError as error:
        log.info("Cannot look for other joiners. %s", error)
    return sorted(found)


def _has_joined_events(cluster: Cluster, topic: Topic) -> bool:
    """Whether a joiner wrote here. This finds one whose group is hidden, expired or has no note."""
    return any(
        record.key and record.header(TIME_HEADER) and record.header(RETRACT_HEADER) is None
        for record in scan_latest(cluster, topic, _LATEST_OFFSETS)
    )
