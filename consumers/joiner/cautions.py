"""Warnings, when a joiner starts, about settings that would spoil the model."""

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
_REMEDY = (
    "An event that two joiners pass on is learned twice. For a second model, set "
    'joiner.learn = "never", which only grades.'
)


def warn_of_skew(settings: Settings) -> None:
    if settings.joiner.default_label is not None and settings.joiner.learn == "at-once":
        log.warning(
            "Labels are learned at once, but joiner.default_label only when a window closes. So "
            "the model always lacks a window's worth of the default class, and predicts it too "
            'seldom. Set joiner.learn = "at-close", which delays both alike.'
        )


def note_for_others(settings: Settings) -> str:
    """A note of the topic that this joiner writes. Other joiners find it beside its offsets."""
    learns = settings.joiner.learn != "never"
    return json.dumps({"writes": settings.topic("labeled") if learns else None})


def warn_of_other_joiners(session: Session, settings: Settings, is_new: bool) -> None:
    if settings.joiner.learn == "never":
        return
    topic = session.topics["labeled"]
    if others := ", ".join(_other_groups(session, settings)):
        log.warning("Another joiner (group %s) writes to %s too. %s", others, topic.name, _REMEDY)
    # With one topic for both inputs, what `seed` writes looks like joined events.
    elif is_new and not settings.shares_input and _has_joined_events(session.cluster, topic):
        log.warning("Another joiner seems to have written to %s. %s", topic.name, _REMEDY)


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
