"""Getting the model back as it was at an earlier version."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from stream_nb.model.learner import Learner
from stream_nb.model.model import Model
from stream_nb.operations.verify.findings import Findings
from stream_nb.operations.verify.history import History
from stream_nb.operations.why.finding import Progress
from stream_nb.service.labelled_log import BATCH, LabelledLog
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan


def earlier_models(
    cluster: Cluster,
    settings: Settings,
    store: ModelStore,
    version: Sequence[int],
    progress: Progress,
) -> Iterator[Model]:
    """Yields candidates, which the caller must check. The first is `store.model`, changed in place.

    Subtracting is quick, and needs only the newer part of the labelled topic. But it cannot know
    what a trainer refused or forgot. Replaying the topic from its start can.
    """
    assert store.origin
    starts, latest, counts = store.origin.start, store.version(), store.model.counts
    offsets = [*version, *starts[len(version) :]]
    offsets += [0] * (len(latest) - len(offsets))
    is_whole = not (store.schema.is_timed or counts.over_limit() or counts.classes_full)
    if offsets == latest or (is_whole and _subtract(cluster, settings, store, offsets, progress)):
        yield store.model

    total, read = sum(offsets) - sum(starts), count(BATCH, BATCH)

    def after_batch() -> None:
        progress("Learning the earlier events again", min(next(read), total), total)

    history = History(cluster, store, settings, Findings(), keep_alive=after_batch)
    if history.available and (model := history.at(version)):
        yield model


def _subtract(
    cluster: Cluster, settings: Settings, store: ModelStore, offsets: list[int], progress: Progress
) -> bool:
    """Undo all that was learned from these offsets on. False if some of it is gone."""
    assert store.origin
    partitions, latest = sorted(cluster.partitions([store.origin.topic])), store.version()
    spans = {p: (at, end) for p, at, end in zip(partitions, offsets, latest) if at < end}
    firsts = cluster.offsets(spans, "first")
    if len(partitions) < len(latest) or any(firsts[p] > at for p, (at, _) in spans.items()):
        return False
    log, done = LabelledLog(cluster, settings, store), 0
    for partition, (start, end) in spans.items():
        for parsed in log.read(scan(cluster, {partition: start}, {partition: end})):
            batch = parsed.batch
            taken_back = batch.select([row for row, was in enumerate(batch.retractions) if was])
            for part, factor in ((taken_back, 1), (batch.without_retractions(), -1)):
                change, _ = Learner(store.schema).learn(replace(part, retractions=()))
                store.model.counts.merge(change, factor)
            done += batch.size
            progress("Taking away what was learned since", done, sum(latest) - sum(offsets))
    return True
