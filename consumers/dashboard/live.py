"""The state that the page shows. One thread keeps it up to date from the topics."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext

from stream_nb.common.records import Record
from stream_nb.formats.predictions.record import Prediction
from stream_nb.operations.status import consumers, decoded, lag, scored_events
from stream_nb.quality.input_drift import InputDrift, measure_input_drift
from stream_nb.quality.trend import Sums
from stream_nb.service.codecs import prediction_reader
from stream_nb.service.erasure.rules import Erasures
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.erasure.topic import ErasureFollower
from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.joining.served import ServedReport
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster, Topic
from stream_nb.transport.follower import Follower
from stream_nb.transport.interface import Closable
from stream_nb.transport.tail import Tail

from ..web.live_model import LiveModel
from .lags import Lags, scorer_waits, stranded_labels
from .letters import LetterWatch, Summaries

_MOST_HELD, _MOST_BYTES = 2000, 8 * 2**20
_SAMPLED_SECONDS = 5


class Live(LiveModel):
    """The service's state. Each attribute is replaced whole, so requests may read at any time."""

    watched = ("model", "joiner_progress", "predictions", "dead_letters", "erasures")
    or_newest = True

    def __init__(self, settings: Settings, flags: str = "") -> None:
        """`flags` are those that a command needs, such as " --name churn"."""
        super().__init__(settings)
        self._flags = flags
        self.topic_ids: dict[str, str] = {}
        self.predictions: list[tuple[Record, Prediction]] = []
        self.letters: Summaries = {}
        self.erasures = Erasures()
        self.sampled = False
        self.lags = Lags()
        self.stranded = 0
        """How many labels surely match no prediction."""
        self.served: ServedReport | None = None
        self.served_by_tenant: dict[str, Sums] = {}
        self.input_drift: InputDrift = {"events": 0, "attributes": {}}
        self._drift_fresh_until = 0.0

    @property
    def has_model(self) -> bool:
        """Whether the model has as many events as the scorers wait for."""
        with self.store() as store:
            return store.model.counts.events >= max(1, self.settings.scorer.min_events)

    def command(self, words: str) -> str:
        """A command for the page to suggest, with the flags that find this service."""
        return f"stream-nb {words}{self._flags}"

    @contextmanager
    def _beside_the_model(
        self, cluster: Cluster, found: Mapping[str, Topic]
    ) -> Iterator[Callable[[], None]]:
        progress, checkpoints = self.settings.topic("joiner_progress"), Checkpoints()
        letters, lags = LetterWatch(cluster, self.settings, self.command), Lags()
        sieve = Sieve(self.settings, Erasures())
        self._drift_fresh_until = 0.0

        def refresh() -> None:
            nonlocal lags
            if joins:
                joins.catch_up("stable")
            self.served = checkpoints.served().report() if checkpoints else None
            self.served_by_tenant = checkpoints.served_by_tenant()
            latest = predictions.refresh()
            erasures.refresh()
            if list(sieve.erasures) != list(self.erasures):
                self.erasures, self._drift_fresh_until = Erasures(sieve.erasures), 0.0
            self.predictions = [found for found in latest if not sieve.covers(found[1])]
            self.sampled = predictions.sampled
            self._measure_input_drift()
            self.letters = letters.summaries(self._store.trainers)
            statuses = consumers(cluster, self.settings, self._store)
            waits = scorer_waits(statuses["trainer"], self.has_model, bool(self.predictions))
            self.lags = lags = lags.after(time.monotonic(), statuses, waits)
            self.stranded = stranded_labels(self.stranded, self.served, statuses)
            self.topic_ids = {name: each.id for name, each in found.items()}

        with (
            Follower(cluster, progress, checkpoints.apply)
            if progress in found
            else nullcontext() as joins,
            Recent(cluster, self.settings) as predictions,
            ErasureFollower(cluster, self.settings, sieve.erasures) as erasures,
        ):
            yield refresh

    def _measure_input_drift(self) -> None:
        """This is slow for a large model, so a result is kept 20 times as long as it took."""
        if (began := time.monotonic()) >= self._drift_fresh_until:
            recent = scored_events(() if self.has_tenants else self.predictions, self._store.schema)
            with self.steady_store() as store:
                self.input_drift = measure_input_drift(store.model, recent)
            self._drift_fresh_until = began + 20 * (time.monotonic() - began)


class Recent(Closable):
    """Holds the latest predictions, in bounded memory and at a bounded cost.

    When the topic grows by more than it holds between refreshes, it skips ahead.
    """

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._as_json = cluster, prediction_reader(settings).as_json
        self._tail = Tail(cluster, settings.topic("predictions"), back=_MOST_HELD // 4)
        self._records: deque[tuple[Record, Prediction]] = deque()
        self._bytes = 0
        self._skipped_at = -float("inf")

    @property
    def sampled(self) -> bool:
        return time.monotonic() - self._skipped_at < _SAMPLED_SECONDS

    def refresh(self) -> list[tuple[Record, Prediction]]:
        """Read what has arrived, and return what is held, newest first."""
        records = self._tail.poll(0.1, _MOST_HELD)
        while len(records) < _MOST_HELD and (more := self._tail.poll(0.01, _MOST_HELD)):
            records += more
        in_order = sorted(map(self._as_json, records), key=lambda record: record.time)
        for record, prediction in decoded(in_order[-_MOST_HELD:]):
            self._records.appendleft((record, prediction))
            self._bytes += len(record.value or b"")
            while len(self._records) > _MOST_HELD or self._bytes > _MOST_BYTES:
                self._bytes -= len(self._records.pop()[0].value or b"")
        if len(records) >= _MOST_HELD and lag(self._cluster, self._tail.positions()) > _MOST_HELD:
            self._tail.skip_to(_MOST_HELD // 2)
            self._skipped_at = time.monotonic()
        return list(self._records)

    def close(self) -> None:
        self._tail.close()
