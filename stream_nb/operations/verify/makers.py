"""Finding the model that made a prediction."""

from functools import cache, partial

from stream_nb.formats.predictions.record import ModelVersion
from stream_nb.service.model_topic.store import ModelStore, read_model
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster


class Makers:
    """The models in a store's catalog. Each is read when it is first needed."""

    def __init__(self, cluster: Cluster, settings: Settings, store: ModelStore) -> None:
        self._catalog = store.catalog
        self._read = cache(partial(read_model, cluster, settings, store))

    def live(self) -> list[ModelStore]:
        return list(map(self._read, self._catalog.live))

    def of(self, version: ModelVersion) -> ModelStore | None:
        """A schema that was dropped may have been learned again, under the same id."""
        entries = self._catalog.entries.values()
        stores = [self._read(entry) for entry in entries if entry.origin.model == version.id]
        earlier = (store for store in stores[:-1] if _had(store, version))
        return next(earlier, stores[-1] if stores else None)


def _had(store: ModelStore, version: ModelVersion) -> bool:
    has_weights = not version.weights or store.weights.get(version.weights)
    return bool(has_weights) and version.reached.steps <= store.reached.steps
