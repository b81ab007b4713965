"""Drift alerts: River's ADWIN on the live error."""

from typing import Any

from stream_nb.common.arrays import Flags
from stream_nb.quality.quality import Drift

_FIRST_LOOK = 200  # events; River's detectors take a second to import, so a small model waits
_MOST_OF_A_BATCH = 64  # an even sample serves as well, and keeps a backlog quick


class DriftWatch:
    """Watches one partition's errors, in order. It starts afresh with its process."""

    def __init__(self) -> None:
        self._unread: list[bool] = []
        self._adwin: Any = None

    def update(self, errors: Flags, now: int) -> list[Drift]:
        """The rises in the error that these events reveal. A fall is only the model learning."""
        self._unread += errors[:: 1 + len(errors) // _MOST_OF_A_BATCH].tolist()
        if self._adwin is None:
            if len(self._unread) < _FIRST_LOOK:
                return []
            from river.drift import ADWIN

            self._adwin = ADWIN()
        adwin, drifts = self._adwin, []
        before = adwin.estimation
        for error in self._unread:
            adwin.update(error)
            if adwin.drift_detected:
                if (after := adwin.estimation) > before:
                    drifts.append(Drift(time=now, error_before=before, error_after=after))
                before = after
        self._unread = []
        return drifts
