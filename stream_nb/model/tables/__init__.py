"""What is counted of one attribute. Only the files of this folder know how counts are held."""

from stream_nb.model.tables.base import ByClass, Label, Table, add_to
from stream_nb.model.tables.frequencies import (
    Frequencies,
    HistogramCounts,
    ValueCounts,
    WordCounts,
    as_matrix,
)
from stream_nb.model.tables.moments import Moments, Sums

__all__ = [
    "ByClass",
    "Frequencies",
    "HistogramCounts",
    "Label",
    "Moments",
    "Sums",
    "Table",
    "ValueCounts",
    "WordCounts",
    "add_to",
    "as_matrix",
]
