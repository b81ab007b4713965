"""A file as people save it gives the clean file's events, or a message naming the cause."""

import gzip

import pytest

from stream_nb import BadEvent, StreamNBError
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.rows import DataFile

COLUMNS = Columns(["town", "size", "y"], ["id"], numbers=["size"])
CLEAN = "town,size,y\nKöln,1.5,a\nBonn,,b\nUlm,1234.5,a\n"
EVENTS = [
    {"town": "Köln", "size": 1.5, "y": "a"},
    {"town": "Bonn", "size": None, "y": "b"},
    {"town": "Ulm", "size": 1234.5, "y": "a"},
]
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Towns; by size, 2026\n\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("town,size,y", " Town , SIZE,Y"),
    "padding": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "pandas index": ",town,size,y\n0,Köln,1.5,a\n1,Bonn,,b\n2,Ulm,1234.5,a\n",
    "r names": '"town","size","y"\n"1","Köln",1.5,"a"\n"2","Bonn",NA,"b"\n"3","Ulm",1234.5,"a"',
    "decimal commas": "town;size;y\nKöln;1,5;a\nBonn;;b\nUlm;1.234,5;a\n",
    "grouping": CLEAN.replace("1234.5", '"1,234.5"'),
    "joined files": CLEAN.replace("Ulm", "town,size,y\nUlm"),
    "json lines": '{"town": "Köln", "size": 1.5, "y": "a"}\r\n\n'
    '{"town": "Bonn", "size": null, "y": "b"}\n{"town": "Ulm", "size": 1234.5, "y": "a"}',
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="f.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(DataFile(str(tmp_path / name), **options).rows(COLUMNS))

    return read


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_events(read, variant):
    assert [row.content for row in read(VARIANTS[variant])] == EVENTS


def test_gzip_and_named_encodings(read):
    assert [row.content for row in read(gzip.compress(CLEAN.encode()), "f.csv.gz")] == EVENTS
    for encoding in ("cp1252", "utf-16"):
        assert [row.content for row in read(CLEAN.encode(encoding), encoding=encoding)] == EVENTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "line 2 is not utf-8.*--encoding"),
        (CLEAN.encode("utf-16"), "line 1 is not utf-8.*--encoding"),
        ('town,size,y\nUlm,7,a\nUlm,"1,234",a\n', "line 3.*1234 or 1.234.*--decimal"),
        ("town;size;y\nUlm;1.234;a\n", "line 2.*--decimal"),
        ("town,sice,y\nUlm,1,a\n", "lacks 'size'; it has 'town', 'sice', 'y'"),
        ("town,size,y,size\nUlm,1,a,2\n", "'size' twice"),
        ('[{"town": "Ulm"}', "cut short at line 1"),
        ("Ulm,1,a\nBonn,2,b\n", "no header.*--columns"),
        ("\n", "empty"),
    ],
)
def test_what_cannot_be_settled_is_named(read, content, message):
    with pytest.raises(StreamNBError, match=message):
        read(content)


def test_an_ambiguous_number_is_settled_by_its_file_or_by_the_flag(read):
    def sizes(text, **options):
        return [row.content["size"] for row in read(f"town;size;y\n{text}", **options)]

    assert sizes("a;1,234;a\nb;0,5;b") == [1.234, 0.5]
    assert sizes("a;1,234;a\nb;0.5;b") == [1234, 0.5]
    assert sizes("a;1.234;a", decimal=",") == [1234]


def test_na_is_missing_only_among_numbers(read):
    rows = read("town,size,y\nNA,1,007\nUlm,NA,NA\n")
    assert [list(row.content.values()) for row in rows] == [["NA", 1, "007"], ["Ulm", None, None]]


def test_bad_rows_carry_their_line_and_the_rest_is_read(read):
    rows = read(
        'Title\ntown,size,y\n"two\nlines",1,a\nUlm,big,a\nUlm,1,5,a\nUlm,2,b\n"open,1,a\nx\n'
    )
    assert [row.line for row in rows] == [3, 5, 6, 7, 8, 9]
    assert [row.line for row in rows if isinstance(row.content, BadEvent)] == [5, 6, 8, 9]
    assert "never closed" in str(rows[-2].content)


def test_rows_count_from_one_with_both_ends(read):
    assert [row.content for row in read(VARIANTS["empty rows"], first=2, last=3)] == EVENTS[1:]
