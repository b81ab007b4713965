"""The figures that `serve` has beside those of every process."""

from prometheus_client import Counter, Gauge, Histogram

from ..runtime.metrics import Metrics

_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class ServeMetrics(Metrics):
    def __init__(self, name: str) -> None:
        super().__init__(name, "serve")
        ours = self._ours
        self.seconds = Histogram(
            "serve_seconds", "Time to answer a call", ["status"], buckets=_BOUNDS, **ours
        )
        self.unrecorded = Counter("serve_unrecorded", "Answers given as not recorded", **ours)
        self.dropped = Counter("serve_dropped", "Predictions that will never be recorded", **ours)
        self.following = Gauge("serve_following", "0 while the model cannot be read", **ours)
