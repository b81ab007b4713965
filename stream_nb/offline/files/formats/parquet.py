"""Parquet: a file, or a folder of parts as Spark, Hive and pandas write them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.offline.files.formats.base import (
    Cells,
    Contents,
    Request,
    cell_text,
    needing_the_extra,
)
from stream_nb.offline.files.header import declared_header
from stream_nb.offline.files.opening import Source
from stream_nb.offline.files.table import read_table

_BATCH_ROWS = 2048
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read(source: Source, request: Request) -> Contents:
    request.refuse_names("Parquet")
    names: dict[str, None] = {}
    for part, keys in _parts(source):  # later parts may have gained columns
        with _opened(part, source) as file:
            own = _flat(file.schema_arrow.empty_table()).column_names
        declared_header(own + [key for key in keys if key not in own], request.columns.lenient())
        names |= dict.fromkeys([*own, *keys])
    kept = [name for name in names if not _PANDAS_INDEX.fullmatch(name)]
    return read_table(declared_header(kept, request.columns), _rows(source, kept), request)


def count_rows(source: Source) -> int:
    rows = 0
    for part, _ in _parts(source):
        with _opened(part, source) as file:
            rows += file.metadata.num_rows
    return rows


def _parts(source: Source) -> list[tuple[Source, dict[str, str]]]:
    """Each file, with the columns that the folders above it give, as in `year=2026/`."""
    if not (root := Path(source.path)).is_dir():
        return [(source, {})]
    if (root / "_delta_log").exists():
        raise StreamNBError("it is a Delta table, whose parts may hold deleted rows. Export it.")
    parts = []
    for path in sorted(root.rglob("*"), key=_in_counting_order):
        steps = path.relative_to(root).parts
        if path.is_file() and not any(s[0] in "._" and "=" not in s for s in steps):
            pairs = (map(unquote, step.split("=", 1)) for step in steps[:-1] if "=" in step)
            keys = {key: "" if value == _NULL_KEY else value for key, value in pairs}
            parts.append((Source(str(path)), keys))
    if not parts:
        raise StreamNBError("it is a folder with no Parquet file.")
    return parts


def _in_counting_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


@contextmanager
def _opened(part: Source, whole: Source) -> Iterator[Any]:
    with needing_the_extra("Parquet"):
        from pyarrow import ArrowException, parquet
    with part.seekable() as stream:
        try:
            # With a buffer, a row group is not read whole.
            # As nanoseconds, an INT96 time after the year 2262 would wrap around.
            yield parquet.ParquetFile(
                stream, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
        except (ArrowException, OSError, OverflowError, ValueError) as error:
            which = "it" if part is whole else f"its part {quoted(Path(part.path).name)}"
            cause = " ".join(str(error).split()).rstrip(".")
            raise StreamNBError(f"{which} is not sound Parquet: {cause}.") from None


def _rows(source: Source, names: list[str]) -> Cells:
    import pyarrow

    done = 0
    for part, keys in _parts(source):
        with _opened(part, source) as file:
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                table = _flat(pyarrow.Table.from_batches([batch]))
                own = dict(zip(table.column_names, table.columns))
                columns = [
                    _cells(own[name]) if name in own else [keys.get(name, "")] * len(table)
                    for name in names
                ]
                yield from enumerate(map(list, zip(*columns)), done + 1)
                done += len(table)


def _flat(table: Any) -> Any:
    """The table with each field of a struct as a column of its own, such as `user.plan`."""
    while (flatter := table.flatten()).column_names != table.column_names:
        table = flatter
    return table


def _cells(column: Any) -> list[str]:
    import pyarrow

    kind, types = column.type, pyarrow.types
    if types.is_dictionary(kind):
        return _cells(column.cast(kind.value_type))
    if types.is_string(kind) or types.is_large_string(kind) or types.is_integer(kind):
        return list(map(str.strip, column.cast("large_string").fill_null("").to_pylist()))
    if types.is_float32(kind):  # so that 0.1 does not become 0.10000000149
        column = column.cast("string").cast("float64")
    elif types.is_timestamp(kind) and kind.unit == "ns":  # Python has no nanoseconds
        column = column.cast(pyarrow.timestamp("us", kind.tz), safe=False)
    elif (types.is_time64(kind) or types.is_duration(kind)) and kind.unit == "ns":
        micro = pyarrow.time64 if types.is_time64(kind) else pyarrow.duration
        column = column.cast(micro("us"), safe=False)
    try:
        return list(map(cell_text, column.to_pylist()))
    except OverflowError:
        return list(map(_cell_in_range, column))


def _cell_in_range(scalar: Any) -> str:
    """Give a cell's text, or words that no reader of times accepts if Python cannot hold it."""
    try:
        return cell_text(scalar.as_py())
    except OverflowError:
        return "outside the years 1 to 9999"
