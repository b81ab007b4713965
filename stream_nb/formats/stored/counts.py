"""Counts as they are stored: names as JSON, and the tables' arrays compressed."""

from typing import Any, NotRequired, TypedDict

import numpy as np
import zstandard

from stream_nb.common.arrays import Indices
from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.formats.stored.versions import Damaged
from stream_nb.model.counts import Counts
from stream_nb.model.forgetting import Clock
from stream_nb.model.listing import Listed, Listing
from stream_nb.model.vocabulary import FIRST_SYMBOL

StoredLabel = str | bool | int | float
_SMALL = 50_000  # bytes; most commits are small, and can afford a better compression


class StoredTable(TypedDict):
    part: str | int
    cells: bytes
    """The first symbols, the second symbols and the labels, each as steps from the one before."""
    amounts: bytes | list[int]
    """Amounts that outgrow 64 bits are listed."""


class StoredCounts(TypedDict):
    """A `Listing`, in plain types. Its bytes are 64-bit little-endian integers, in Zstandard."""

    tenants: list[str]
    columns: list[str]
    values: list[str | float]
    owners: bytes
    labels: list[StoredLabel]
    tables: list[StoredTable]
    refused: NotRequired[list[tuple[list[str], int]]]
    clocks: NotRequired[dict[str, tuple[int, list[tuple[float, int]]]]]


def store_counts(counts: Counts) -> StoredCounts:
    listing: Any = Listing.of(counts)
    stored: StoredCounts = {
        "tenants": listing.tenants,
        "columns": listing.columns,
        "values": listing.values,
        "owners": _packed(np.diff(listing.owners, prepend=0)),
        "labels": listing.labels,
        "tables": [_stored(part, listed) for part, listed in listing.tables.items()],
    }
    if refused := listing.refused.items():
        stored["refused"] = [(list(limited), values) for limited, values in refused]
    if clocks := listing.clocks.items():
        stored["clocks"] = {name: (clock.era, list(clock.times.items())) for name, clock in clocks}
    return stored


def restore_counts(stored: StoredCounts, like: Counts) -> Counts:
    """The stored counts, in the vocabulary of others."""
    try:
        listing = Listing(
            stored["tenants"],
            stored["columns"],
            stored["values"],
            _unpacked(stored["owners"]).cumsum(),
            list(stored["labels"]),
            {table["part"]: _listed(table) for table in stored["tables"]},
            {tuple(limited): values for limited, values in stored.get("refused", ())},
            {
                name: Clock(era, dict(times))
                for name, (era, times) in stored.get("clocks", {}).items()
            },
        )
        _check(listing)
        return listing.counts(like)
    except (zstandard.ZstdError, ValueError, IndexError) as error:
        raise Damaged(f"the counts cannot be read: {error}") from None


def plain_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | int | float):
        raise StreamNBError(
            f"The label {quoted(label)} cannot be saved. Use strings, numbers or booleans."
        )
    return label


def _stored(part: str | int, listed: Listed) -> StoredTable:
    order = listed.labels.astype(np.int32).argsort(kind="stable")  # It compresses better by class.
    *cells, amounts = (column[order] for column in listed)
    exact = amounts.tolist() if amounts.dtype == object else _packed(amounts)
    return {"part": part, "cells": _packed(np.diff(cells, prepend=0)), "amounts": exact}


def _listed(table: StoredTable) -> Listed:
    firsts, seconds, labels = _unpacked(table["cells"]).reshape(3, -1).cumsum(axis=1)
    amounts = table["amounts"]
    exact = _unpacked(amounts) if isinstance(amounts, bytes) else np.array(amounts, object)
    return Listed(firsts, seconds, labels, exact)


def _check(listing: Listing) -> None:
    if len(listing.owners) != len(listing.columns) + len(listing.values):
        raise ValueError("a value belongs to no attribute")
    for firsts, seconds, labels, amounts in listing.tables.values():
        if len(amounts) != len(firsts) or firsts.min() < FIRST_SYMBOL or seconds.min() < 0:
            raise ValueError("a count belongs to no row")
        if not 0 <= labels.min() <= labels.max() < len(listing.labels):
            raise ValueError("a count belongs to no class")


def _packed(integers: Indices) -> bytes:
    data = integers.astype("<i8").tobytes()
    return zstandard.compress(data, 9 if len(data) < _SMALL else 1)


def _unpacked(data: bytes) -> Indices:
    return np.frombuffer(zstandard.decompress(data), "<i8").astype(np.int64)
