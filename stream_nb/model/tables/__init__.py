"""What is counted of one attribute. Only the files of this folder know how counts are held."""

from stream_nb.model.tables.base import ByClass, Label, RowTable, Table, add_to
from stream_nb.model.tables.frequencies import (
    Frequencies,
    HistogramCounts,
    ValueCounts,
    WordCounts,
    as_matrix,
)
from stream_nb.model.tables.moments import Moments, Sums
from stream_nb.model.tables.vector_sums import VectorSums

__all__ = [
    "ByClass",
    "Frequencies",
    "HistogramCounts",
    "Label",
    "Moments",
    "RowTable",
    "Sums",
    "Table",
    "ValueCounts",
    "VectorSums",
    "WordCounts",
    "add_to",
    "as_matrix",
]
