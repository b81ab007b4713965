"""Unusual layouts, times and sizes are read rightly, or refused with their cause."""

import json
from datetime import datetime

import pyarrow as pa
import pytest
from pyarrow import parquet

from stream_nb import BadEvent, StreamNBError
from stream_nb.common.times import read_time, read_times
from stream_nb.offline.files import numerals
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.rows import DataFile

INIT = Columns(["y"], exploring=True, guessing=True)
NAMES = ["town", "size", "y"]


@pytest.fixture
def read(tmp_path):
    def read(text, columns=INIT, name="f.data", **options):
        """Give each row's values, or the message of a bad row."""
        if text is not None:
            (tmp_path / name).write_text(text)
        rows = (row.content for row in DataFile(str(tmp_path / name), **options).rows(columns))
        return [str(row) if isinstance(row, BadEvent) else list(row.values()) for row in rows]

    return read


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_the_size_of_an_epoch_time_tells_its_unit(unit):
    raw = 1798214400 * unit
    assert [read_time(each) for each in (raw, str(raw), float(raw))] == [1798214400] * 3
    assert read_times([raw, 7]).tolist() == [1798214400, 7]


@pytest.mark.parametrize("raw", [20251225143000, 20251225143000123, 1e20, "inf", "nan"])
def test_digits_that_are_no_epoch_time_are_refused(raw):
    with pytest.raises(BadEvent, match="not a time"):
        read_time(raw)


@pytest.mark.slow
@pytest.mark.parametrize("unit", [10**6, 10**9])
def test_init_treats_fine_epoch_times_as_it_does_milliseconds(offline, unit):
    def proposal(unit):
        hours = range(0, 900, 5)
        rows = (f"{(1700006400 + 3600 * h) * unit},{'ab'[h % 24 < 12]},p{h % 7}\n" for h in hours)
        file = offline.write("f.csv", "at,y,plan\n" + "".join(rows))
        return offline.run("init", file, "--label", "y").stdout

    assert 'at = "time"' in (said := proposal(unit))
    assert said == proposal(1000)


@pytest.mark.parametrize(
    ("written", "clock"),
    [
        ("24-02-2015 11.35", "11:35:00"),
        ("2015-02-24 11.35", "11:35:00"),
        ("24.2.2015 9.35.20", "09:35:20"),
        ("24/02/2015 11h35", "11:35:00"),
        ("2/24/2015 1.35 p.m.", "13:35:00"),
        ("24-FEB-15 01.35.20.500000000 PM", "13:35:20.500000"),
        ("2015-02-24-11.35.20.000000", "11:35:20"),
    ],
)
def test_clocks_with_dots(read, written, clock):
    assert read(f"y,at\na,{written}\n") == [["a", f"2015-02-24T{clock}"]]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('  Ulm    1.5  a\n "Bad Ems" 12.0\tb\n', NAMES),
        ("Ulm       1.5   a\nBad Ems  12.0   b\n", NAMES),
        ("town     size  y\n-------  ----  --\nUlm       1.5  a\n\nBad Ems  12.0  b\n", None),
        ("home town  size  y\nUlm         1.5  a\nBad Ems    12.0  b\n", None),
        ('"town" "size" "y"\n"1" "Ulm" 1.5 "a"\n"2" "Bad Ems" 12.0 "b"\n', None),
        ("      town  size  y\n0      Ulm   1.5  a\n1  Bad Ems  12.0  b\n", None),
        ("Towns and y by size\ntown,size,y\nUlm,1.5,a\nBad Ems,12.0,b\n", None),
    ],
)
def test_columns_aligned_with_spaces(read, text, names):
    assert read(text, names=names) == [["Ulm", "1.5", "a"], ["Bad Ems", "12.0", "b"]]


def test_a_blank_cell_between_spaces_is_a_bad_row(read):
    assert "2 cells" in read("Ulm 1 a\nUlm   a\nUlm 2 b\n", names=NAMES)[1]


@pytest.mark.parametrize("names", [None, ["y", "text"]])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("+1 1:0.5 7:-1e-3\n-1 2:1\n", "LIBSVM"),
        ("# made today\n3 qid:1 1:1 # a\n2 qid:1 4:1\n", "LIBSVM"),
        ("__label__a well, hello\n__label__b __label__c bye\n", "fastText"),
    ],
)
def test_other_formats_are_named(read, text, name, names):
    with pytest.raises(StreamNBError, match=name):
        read(text, names=names)


def test_fasttexts_labels_may_be_a_column(read):
    assert read("__label__a\thi there\n", names=["y", "text"]) == [["__label__a", "hi there"]]


@pytest.mark.parametrize("classes", ["3313", "3124", "1231", "312"])
def test_a_label_that_is_a_class_shows_that_there_is_no_header(read, classes):
    text = "".join(f'"{y}","headline {n}","paragraph {n}"\n' for n, y in enumerate(classes))
    with pytest.raises(StreamNBError, match=r"looks like a row.*--columns"):
        read(text, Columns(["3"], exploring=True))


@pytest.mark.parametrize(("header", "label"), [("0,1", "1"), ("town,2020", "2020")])
def test_a_number_may_name_the_label(read, header, label):
    assert len(read(f"{header}\nUlm,0\nBonn,1\n", Columns([label], exploring=True))) == 2


@pytest.mark.parametrize("last", ["Total,3,1", "Grand Total:,$3,", "SUMME,3,\nAverage,1.5,"])
def test_rows_of_totals_are_bad_rows(read, last):
    rows = read(f"town,size,y\nUlm,1,0\nBonn,2,1\n{last}\n,,\n")
    assert rows[:2] == [["Ulm", "1", "0"], ["Bonn", "2", "1"]]
    assert {"row of totals" in row for row in rows[2:]} == {True}


def test_total_may_be_a_value(read, caplog):
    assert read("brand,y\nEsso,0\nTotal,1\nAral,0\nTotal,1\n")[1::2] == [["Total", "1"]] * 2
    assert not caplog.text
    assert read("brand,y\nEsso,a\nTotal,b\n")[-1] == ["Total", "b"]
    assert "Line 3 starts with 'Total'" in caplog.text


def test_numbers_below_the_chosen_rows_are_not_converted(read, monkeypatch):
    names, seen, readings = [f"x{n}" for n in range(20)], [], numerals.readings
    monkeypatch.setattr(numerals, "readings", lambda cell: seen.append(cell) or readings(cell))
    text = "\n".join([",".join(names), *(",".join([f"{n}.5"] * 20) for n in range(1000))])
    assert read(text, Columns(names, numbers=names), last=2) == [[0.5] * 20, [1.5] * 20]
    assert len(seen) <= 3 * 20


@pytest.mark.parametrize("row", ["a,{}", 'a,"{0}{0}"', json.dumps({"y": "a", "t": "{}"})])
def test_rows_past_the_limit_on_an_event_stop_init(read, row):
    long = "word " * 110_000
    text = row.replace("{}", long).replace("{0}", long) + "\n"
    with pytest.raises(StreamNBError, match=r"limit.*524,288"):
        read(("" if row[0] == "{" else "y,t\n") + text * 3)


def test_one_row_past_the_limit_is_a_bad_row(read):
    large, small = read(f"y,t\na,{'é' * 300_000}\nb,hi\n")
    assert ("524,288" in large, small) == (True, ["b", "hi"])


def test_parquet_times_far_from_today(read, tmp_path):
    table = pa.table({"y": ["a"], "at": [datetime(9999, 12, 31)]})
    parquet.write_table(table, tmp_path / "f.pq", use_deprecated_int96_timestamps=True)
    assert read(None, name="f.pq") == [["a", "9999-12-31T00:00:00"]]
    far = {
        "day": pa.array([3_000_000, 0], pa.date32()),
        "at": pa.array([2**62, 0], pa.timestamp("ms")),
        "days": pa.array([[3_000_000], [0]], pa.list_(pa.date32())),
    }
    parquet.write_table(pa.table({"y": ["a", "b"], **far}), tmp_path / "f.pq")
    assert read(None, name="f.pq") == [
        ["a", *["outside the years 1 to 9999"] * 3],
        ["b", "1970-01-01", "1970-01-01T00:00:00", '["1970-01-01"]'],
    ]


ARFF = "@relation r\n@attribute t string % text\n@attribute y {a b} % class\n@data % rows\n"


@pytest.mark.parametrize(
    ("row", "text"),
    [
        ("x,a % comment, it's long", "x"),
        ("x\ta", "x"),
        ("x   a%comment", "x"),
        ("'5% of x' a", "5% of x"),
        ("{0 x} % comment", "x"),
        ("x,a,{1}", "x"),
        ("it's two words,a", "it's two words"),
        (",a", None),
    ],
)
def test_arff_rows_as_weka_splits_them(read, row, text):
    assert read(ARFF + row, name="f.arff") == [[text, "a"]]


def test_arff_rows_that_would_be_misread_are_bad(read):
    weighted, spilled = read(ARFF + "x,a,{2}\nx,a b c\n", name="f.arff")
    assert "weight" in weighted
    assert "4 values, not 2" in spilled


@pytest.mark.parametrize(
    ("pattern", "written", "iso"),
    [
        ('"dd/MM/yyyy"', "01/02/2025", "2025-02-01"),
        ("'MM/dd/yy hh:mm a' % US", "'01/02/25 02:30 PM'", "2025-01-02T14:30:00"),
        ("yyyyMMdd", "20250201", "2025-02-01"),
        ("\"yyyy-MM-dd'T'HH:mmZ\"", "2025-02-01T14:30+0100", "2025-02-01T14:30:00+01:00"),
        ("", "2025-02-01T14:30:00", "2025-02-01T14:30:00"),
    ],
)
def test_arff_dates_follow_their_declared_format(read, pattern, written, iso):
    text = f"@relation r\n@attribute at date {pattern}\n@attribute y {{a}}\n@data\n{written},a\n?,a"
    assert read(text, Columns(["y", "at"], times=["at"]), "f.arff") == [[iso, "a"], [None, "a"]]
