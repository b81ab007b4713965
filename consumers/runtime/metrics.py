"""A consumer's figures for Prometheus. Counters count only what was committed."""

import math
import time
from collections.abc import Mapping
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from .answers import Answers
from .progress import Work
from .step import Readings

GAUGES = {
    "model_events": "Events in the model",
    "model_ready": "0 while this process waits for its model to grow or to catch up, else 1",
    "model_age_seconds": "Time since the model last learned",
    "recent_graded": "How many labelled events the recent figures rest on",
    "recent_accuracy": "Accuracy on the latest labelled events, graded before they were learned",
    "recent_log_loss": "Log loss on those events",
    "recent_majority_accuracy": "Accuracy of the majority class on those events",
    "values_over_limit": "Values that counted as missing because their attribute was full",
    "failed_fits": "Fits of the weights that failed here, so that the earlier weights stayed",
    "drift_alerts": "Rises in the error that were detected over the model's life",
    "input_drift": "Distance of the latest scored events from the learned ones, from 0 to 1",
    "input_drifting": "1 while that distance is more than chance explains, else 0",
    "waiting": "Entries whose window is open: events with or without a label, and early labels",
    "waiting_for_label": "Events whose window is open, and that have no label yet",
    "waiting_labels": "Labels that have found no prediction yet",
    "served_predictions": "Predictions that this process's partitions have joined so far",
    "served_labelled_share": "The share of those that got a label",
    "served_label_delay_seconds": "The mean time from an event to its first label",
    "served_recent_graded": "How many labels the recent served figures rest on",
    "served_recent_accuracy": "Accuracy of the served predictions that were labelled last",
    "served_recent_log_loss": "Log loss of those predictions",
    "served_recent_majority_accuracy": "The share of the commonest class among their labels",
}
_LAG_KEEPS_SECONDS = 10


class Metrics:
    """The figures of any process that takes events."""

    def __init__(self, name: str, role: str) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._ours: dict[str, Any] = {"namespace": "stream_nb", "registry": self.registry}
        ours = self._ours
        Info("process", "What this process is", **ours).info({"name": name, "role": role})
        self._events = Counter("events", "Records processed, dead letters included", **ours)
        gaps = {
            "missing": Counter("missing_values", "Events without a value", ["attribute"], **ours),
            "unseen": Counter(
                "unseen_values", "Values that the model lacks", ["attribute"], **ours
            ),
        }
        self._gap_counter = cache(lambda gap, attribute: gaps[gap].labels(attribute))
        self._answers = Answers()
        if role in ("scorer", "serve"):
            self.registry.register(self._answers)
        self._gauges: dict[str, Gauge] = {}

    def count(self, work: Work) -> None:
        self._events.inc(work.events)
        for (gap, attribute), count in work.gaps.items():
            counter = self._gap_counter(gap, attribute)  # This makes its series, even at zero.
            if count:
                counter.inc(count)
        for answers in work.answers:
            self._answers.merge(answers)

    def sample(self, readings: Readings) -> None:
        for name, reading in readings.items():
            labels = ["attribute"] if isinstance(reading, Mapping) else []
            if name not in self._gauges:
                self._gauges[name] = Gauge(name, GAUGES[name], labels, **self._ours)
            if isinstance(reading, Mapping):
                for attribute, value in reading.items():
                    self._gauges[name].labels(attribute).set(value)
            else:
                self._gauges[name].set(math.nan if reading is None else reading)


class LoopMetrics(Metrics):
    """Those of a process that runs the commit loop."""

    def __init__(self, name: str, role: str) -> None:
        super().__init__(name, role)
        ours = self._ours
        self._skipped = Counter("skipped_events", "Erased, or left out on purpose", **ours)
        self._dead_letters = Counter("dead_letters", "Dead letters written", ["reason"], **ours)
        self._commits = Histogram("commit_seconds", "Time to commit a transaction", **ours)
        self._lag, self._lag_expires = math.nan, 0.0
        lag = Gauge("lag", "Unread offsets in this process's partitions", **ours)
        lag.set_function(lambda: self._lag if time.monotonic() < self._lag_expires else math.nan)
        self.restores = Counter("restores", "Restores from Kafka after a failure", **ours)

    def committed(self, work: Work, seconds: float) -> None:
        self.count(work)
        self._skipped.inc(work.skipped)
        self._commits.observe(seconds)
        for reason, count in work.dead_letters.items():
            self._dead_letters.labels(reason).inc(count)

    def set_lag(self, lag: float) -> None:
        """Set the lag. It soon expires to NaN, so a blocked process does not look caught up."""
        self._lag, self._lag_expires = lag, time.monotonic() + _LAG_KEEPS_SECONDS
