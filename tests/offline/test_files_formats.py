"""Every format gives the events of the same table in CSV, or a message naming the cause."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from stream_nb import BadEvent, StreamNBError
from stream_nb.offline.files import opening
from stream_nb.offline.files.formats import xlsx
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.rows import DataFile

COLUMNS = Columns(["y", "plan", "spend", "note"], numbers=["spend"])
NAMES = ["y", "plan", "spend", "note"]
ROWS = [["a", "free", 1.234, "it's, ok"], ["b", "pro", None, None], ["b", "pro", 3, "Köln"]]
EVENTS = [dict(zip(NAMES, row)) for row in ROWS]
TABLE = pa.Table.from_pylist(EVENTS)
CSV = 'y,plan,spend,note\na,free,1.234,"it\'s, ok"\nb,pro,,\nb,pro,3,Köln\n'.encode()
ARFF = """% a comment
@RELATION r
@attribute y {a,b}
@attribute 'plan' {'free', pro}
@ATTRIBUTE spend NUMERIC
@attribute note string

@data
{2 1.234, 3 'it\\'s, ok'}
% another
b, pro, ?, ?
b,"pro",3,Köln
"""


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def as_parquet(table):
    parquet.write_table(table, data := io.BytesIO())
    return data.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, content=None, columns=COLUMNS, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        return [row.content for row in DataFile(str(tmp_path / name), **options).rows(columns)]

    return read


FILES = {
    "f.csv": CSV,
    "f.csv.bz2": bz2.compress(CSV),
    "f.CSV.XZ": lzma.compress(CSV),
    "f.zip": zipped({"d/f.csv": CSV, "__MACOSX/d/._f.csv": "\0", "README.txt": "hi"}),
    "f.parquet": as_parquet(TABLE),
    "parquet.zip": zipped({"f.parquet": as_parquet(TABLE)}),
    "f.xlsx": workbook(About=[["Made", "today"]], Data=[["Title"], [], NAMES, *ROWS, []]),
    "f.arff": ARFF.encode(),
    "f.arff.gz": gzip.compress(ARFF.encode()),
    "f.json": json.dumps(EVENTS).encode(),
    "indented.txt": json.dumps(EVENTS, indent=2).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_events(read, name):
    assert json.dumps(read(name, FILES[name])) == json.dumps(EVENTS)


@pytest.mark.parametrize(
    "name", ["f.csv.bz2", "f.CSV.XZ", "f.zip", "f.parquet", "f.xlsx", "f.json"]
)
def test_a_file_that_is_cut_short_is_refused(read, name):
    with pytest.raises(StreamNBError, match=f"Cannot read .*{name}"):
        read(name, FILES[name][:-30])


def test_a_folder_of_parts_with_partition_columns(read, tmp_path):
    parquet.write_to_dataset(TABLE, tmp_path / "d", partition_cols=["plan"])
    (tmp_path / "d/_SUCCESS").touch()
    assert read("d") == EVENTS
    assert DataFile(str(tmp_path / "d")).estimate_rows() == 3
    (tmp_path / "d/stray.csv").write_bytes(CSV)
    with pytest.raises(StreamNBError, match=r"part 'stray\.csv' is not sound Parquet"):
        read("d")


def test_parts_come_in_counting_order_and_may_gain_columns(read, tmp_path):
    parquet.write_table(TABLE[1:2].drop_columns("note"), tmp_path / "part.2.parquet")
    parquet.write_table(TABLE[2:], tmp_path / "part.10.parquet")
    assert read(".") == EVENTS[1:]


def test_typed_cells_are_what_csv_gives(read):
    typed = {
        "day": ([date(2025, 12, 25)], "2025-12-25"),
        "at": (pa.array([1766673000 * 10**9 + 1], pa.timestamp("ns")), "2025-12-25T14:30:00"),
        "price": ([Decimal("1.250")], "1.250"),
        "single": (pa.array([0.1], pa.float32()), "0.1"),
        "code": ([7.0], "7"),
        "id": ([2**62 + 1], str(2**62 + 1)),
        "nan": ([float("nan")], ""),
        "null": ([None], ""),
        "flag": ([True], "true"),
        "tags": ([["a", "b"]], '["a","b"]'),
        "raw": ([b"pro"], "pro"),
        "binary": ([b"\xff"], r"\xff"),
        "kind": (pa.array(["x"]).dictionary_encode(), "x"),
    }
    table = pa.table({name: cells for name, (cells, _) in typed.items()} | {"u": [{"plan": "a"}]})
    text = "\t".join([*typed, "u.plan\n"]) + "\t".join([*(t for _, t in typed.values()), "a"])
    columns = Columns(["price", "single", "code"], numbers=["price", "single"])
    (event,) = read("f.parquet", as_parquet(table), columns)
    assert [event] == read("f.tsv", text.encode(), columns)
    assert (event["price"], event["single"], event["code"]) == (1.25, 0.1, "7")
    assert set(map(type, event.values())) == {str, float, type(None)}


def test_a_workbooks_dates_sheets_and_missing_header(read):
    dated = [["day", "at"], [date(2025, 12, 25), datetime(2025, 12, 25, 14, 30)]]
    assert read("f.xlsx", workbook(A=dated), Columns(["day"])) == [
        {"day": "2025-12-25", "at": "2025-12-25T14:30:00"}
    ]
    with pytest.raises(StreamNBError, match=r"'A', 'B' all fit.*--sheet"):
        read("f.xlsx", workbook(A=[NAMES, ROWS[0]], B=[NAMES, *ROWS]))
    assert read("f.xlsx", sheet="B") == EVENTS
    assert read("f.xlsx", workbook(A=ROWS), names=NAMES) == EVENTS


def test_bad_rows_of_arff_and_arrays_carry_their_line(tmp_path):
    (tmp_path / "f.arff").write_text(ARFF + "a,'open,1,x\na,free\n{9 1}\na,free,2,x\n")
    (tmp_path / "f.json").write_text('[\n{"y":\n1},\n7,\n{"y": NaN}]')
    for name, lines, count in (("f.arff", [13, 14, 15], 7), ("f.json", [4], 3)):
        rows = list(DataFile(str(tmp_path / name)).rows(COLUMNS))
        assert [row.line for row in rows if isinstance(row.content, BadEvent)] == lines
        assert len(rows) == count


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_longer_than_what_is_held(read, monkeypatch, indent):
    monkeypatch.setattr(opening, "LONGEST_LINE", 1001)
    assert read("f.json", json.dumps(EVENTS * 900, indent=indent).encode()) == EVENTS * 900


@pytest.mark.slow
def test_archives_past_the_limits_are_refused(read, monkeypatch):
    monkeypatch.setattr(opening, "_FREELY_UNPACKED", 2**21)
    monkeypatch.setattr(xlsx, "_MOST_UNPACKED", 1000)
    endless = CSV + b"\n" * 2**23
    for name, content in {"f.bz2": bz2.compress(endless), "f.zip": zipped({"f": endless})}.items():
        with pytest.raises(StreamNBError, match="500 times its size"):
            read(name, content)
    with pytest.raises(StreamNBError, match="Save the sheet as CSV"):
        read("f.xlsx", FILES["f.xlsx"])
    with pytest.raises(StreamNBError, match=r"one table, and it holds 'a\.csv', 'b\.csv'"):
        read("f.zip", zipped({"a.csv": CSV, "b.csv": CSV}))


@pytest.mark.parametrize(("name", "package"), [("f.parquet", "pyarrow"), ("f.xlsx", "openpyxl")])
def test_a_missing_library_is_named_with_its_extra(read, monkeypatch, name, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(StreamNBError, match=r"pip install 'stream-nb\[files\]'"):
        read(name, FILES[name])
