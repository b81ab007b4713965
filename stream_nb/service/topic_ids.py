"""Kafka gives each topic an id. A topic that was re-created, mirrored or restored has a new one."""

COPY_FLAG = "--accept-copied-topics"
IF_COPIED = f"If this cluster is a mirror or was restored, start once with {COPY_FLAG}."

# Old brokers name no id. Format 1 may hold that as "None".
_UNKNOWN = (None, "", "None")


def ids_differ(stored: str | None, found: str | None) -> bool:
    """
    >>> ids_differ("a", "b"), ids_differ("a", "a"), ids_differ("", "b"), ids_differ("a", None)
    (True, False, False, False)
    """
    return stored != found and stored not in _UNKNOWN and found not in _UNKNOWN
