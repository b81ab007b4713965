"""Stand-ins for the classes that pickles of 1.0 to 1.2 name, and that no longer exist.

`pickle.load` finds a class by the name of its module, and has no hook for one that is gone. So the
stand-ins are put under the old names. A class that still exists gets its old fields as they were.
Either way the object is only read, with `vars`, and then dropped.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, Self


class Relic:
    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):  # The class had slots.
            vars(self).update(state[1])
        elif isinstance(state, dict):  # Pydantic wraps the fields.
            vars(self).update(state.get("__dict__", state))


class TupleRelic(tuple[Any, ...]):
    def __new__(cls, *parts: Any) -> Self:
        return super().__new__(cls, parts)


class DictRelic(dict[Any, Any]):
    pass


_NOT_PLAIN = dict.fromkeys(["Coverage", "Pair", "Sums", "VectorSum"], TupleRelic) | {
    "SharedRow": DictRelic
}
MODULES_GONE = {
    "attributes.binned": "Binned",
    "attributes.category": "Category",
    "attributes.number": "Number",
    "attributes.pair": "Pair",
    "attributes.text": "Text",
    "counts": "Counts Table",
    "formats.reader": "EventReader",
    "model.calibration": "Calibration",
    "model.calibration.sample": "Coverage Sample",
    "model.calibration.weights": "Weights",
    "model.forgetting.counts": "FadingCounts",
    "model.pairs.combinations": "Pair",
    "model.pairs.counts": "PairCounts",
    "model.pairs.sparse": "SparseCounts",
    "model.tables.combinations": "Pair",
    "model.tables.frequencies": "HistogramCounts SharedRow ValueCounts WordCounts",
    "model.tables.histogram": "HistogramCounts",
    "model.tables.moments": "Moments Sums",
    "model.tables.pairs": "PairCounts",
    "model.tables.sparse": "SparseCounts",
    "model.tables.vector_sums": "VectorSum VectorSums",
    "model.tenants.counts": "TenantCounts",
    "model.tenants.model": "TenantLearner TenantModel",
    "schema": "Limits Schema",
}
_CLASSES_GONE = {
    "model": "Model",
    "model.fitting": "Fit",
    "model.forgetting": "FadingCounts",
    "model.terms": "Evidence",
}


def install() -> None:
    for path in MODULES_GONE:
        sys.modules[f"stream_nb.{path}"] = ModuleType(f"stream_nb.{path}")
    for path, names in (MODULES_GONE | _CLASSES_GONE).items():
        module = import_module(f"stream_nb.{path}")
        for name in names.split():
            vars(module).setdefault(name, _NOT_PLAIN.get(name, Relic))
