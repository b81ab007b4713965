"""The time that closes windows: that of the slowest input, in epoch milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Input:
    times: Sequence[int]
    """The latest time read in each partition."""
    behind: Sequence[bool]
    """Whether each has more to read."""
    silence: int
    """For how long nothing has come."""


def slowest_time(inputs: Sequence[Input], quiet: int, watched: int) -> int:
    """An input that is read to its end and silent for `quiet` holds nothing back.

    When all are, time passes for as long as this process has `watched` them be silent.

    >>> busy, slow = Input([90, 80], [True, False], 0), Input([50, 70], [False, False], 20)
    >>> slowest_time([busy, slow], quiet=30, watched=5), slowest_time([busy, slow], 10, 5)
    (70, 90)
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
