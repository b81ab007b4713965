"""The stream time of the slowest input, which becomes the watermark. All times are in ms."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Input:
    times: Sequence[int]
    """The stream time of each partition: the highest timestamp read from it."""
    behind: Sequence[bool]
    """Whether each partition has unread records."""
    silence: int
    """How long ago the last record was read."""


def slowest_time(inputs: Sequence[Input], quiet: int, watched: int) -> int:
    """An input is at its slowest partition with unread records, or else at its highest timestamp.

    >>> busy = Input(times=[90, 80], behind=[True, False], silence=0)
    >>> slow = Input(times=[50, 70], behind=[False, False], silence=20)
    >>> slowest_time([busy, slow], quiet=30, watched=5)
    70

    An input that is fully read and has been silent for `quiet` is idle, and is ignored:

    >>> slowest_time([busy, slow], quiet=10, watched=5)
    90

    When all are idle, time follows the wall clock, but only for as long as this process has
    `watched` them, so that downtime closes no windows:

    >>> slowest_time([slow], quiet=10, watched=5)
    75
    """
    times = []
    for source in inputs:
        if unread := [time for time, behind in zip(source.times, source.behind) if behind]:
            times.append(min(unread))
        elif source.silence < quiet:
            times.append(max(source.times))
    if times:
        return min(times)
    latest = max(max(source.times) for source in inputs)
    return latest + min(watched, *(source.silence for source in inputs))
