"""Quotes, nulls, amounts, times and headers, as exports really hold them."""

from dataclasses import replace

import pytest

from stream_nb import BadEvent, StreamNBError
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.rows import DataFile

NAMES = ["y", "plan", "spend", "note"]
COLUMNS = Columns(NAMES, numbers=["spend"])
HEADER = "y,plan,spend,note\n"
TIMED = Columns(["y", "at"], times=["at"])


@pytest.fixture
def read(tmp_path):
    def read(text, field=None, columns=COLUMNS, **options):
        """Each row's values, or one of them. For a bad row, its line."""
        (tmp_path / "f.csv").write_text(text)
        return [
            row.line
            if isinstance(row.content, BadEvent)
            else row.content[field]
            if field
            else list(row.content.values())
            for row in DataFile(str(tmp_path / "f.csv"), **options).rows(columns)
        ]

    return read


def with_notes(notes, delimiter=","):
    return HEADER.replace(",", delimiter) + "".join(
        delimiter.join(["a", "free", "1", note]) + "\n" for note in notes
    )


@pytest.mark.parametrize("closing", ['the 12" one"', 'the 12"', "none", '"Hi" she said'])
def test_quotes_between_tabs_are_text(read, closing):
    notes = ["x", '"see you at 5', "y", closing]
    assert read(with_notes(notes, "\t"), "note") == notes


def test_a_stray_quote_between_commas_costs_only_its_row(read):
    assert read(with_notes(['"see you', "y", 'the 12" one"', '"a, b"']), "note") == [
        2,
        "y",
        'the 12" one"',
        "a, b",
    ]


def test_sound_quoting_over_lines_that_look_like_rows_is_pointed_out(read, caplog):
    assert read('y,note\na,"hi\nwell, bye"\n', "note", Columns(["y"])) == ["hi\nwell, bye"]
    assert not caplog.text
    assert read(with_notes(['"see you', 'the 12"']), "note") == ["see you\na,free,1,the 12"]
    assert "lines 2 to 3" in caplog.text


@pytest.mark.parametrize("delimiter", ",\t")
def test_escaped_quotes_and_line_breaks(read, delimiter):
    notes = {
        r'"say \"hi\", then go"': 'say "hi", then go',
        r'"5\""': '5"',
        r'"C:\dir\"': "C:\\dir\\",
        '"two\n\n""lines"""': 'two\n\n"lines"',
        '"say \\"hi\\"\nagain"': 'say "hi"\nagain',
    }
    assert read(with_notes(notes, delimiter), "note") == list(notes.values())


def test_a_dumps_null_is_missing(read):
    assert read(HEADER + "b,\\N,\\N,y\n\\N,pro,3,z\n") == [
        ["b", None, None, "y"],
        [None, "pro", 3, "z"],
    ]


def test_text_that_spills_into_unnamed_columns_is_a_bad_row(read, caplog):
    header = "y,plan,spend,note,,\n"
    assert read(header + "a,free,1,hello, there,\nb,pro,2,hi,,\n", "note") == [2, "hi"]
    assert read(header + "a,free,1,hi,7,\n" * 3, "note") == ["hi"] * 3
    assert "Column 5 has no name" in caplog.text


def test_amounts_are_numbers_but_not_in_a_category(read):
    amounts = {'"$1,200.50"': 1200.5, "(30.00)": -30, "12%": 12, "€ 5": 5, "($2)": -2, "-£3": -3}
    rows = read(HEADER + "".join(f"a,$5,{amount},x\n" for amount in [*amounts, "$", "5$5"]))
    assert rows == [*(["a", "$5", number, "x"] for number in amounts.values()), 8, 9]


def test_a_file_without_a_header(read):
    text, exploring = "a;free;1,5;x\nb;pro;2;y, z\na;free;3;w\n", Columns(["a"], exploring=True)
    assert read(text, "spend", names=NAMES) == [1.5, 2, 3]
    assert read(HEADER + "a,free,1,x\n", names=NAMES) == [["a", "free", 1, "x"]]
    with pytest.raises(StreamNBError, match=r"line 1 looks like a row.*--columns"):
        read(text, columns=exploring)
    assert read("a,size\na,1\nb,2\n", columns=exploring) == [["a", "1"], ["b", "2"]]


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        ("25/12/2025 14:30", "2025-12-25T14:30:00"),
        ("20251225143000", "2025-12-25T14:30:00"),
        ("Dec 25, 2025", "2025-12-25T00:00:00"),
        ("12/25/2025 2:30 PM", "2025-12-25T14:30:00"),
        ("25.12.25", "2025-12-25T00:00:00"),
        ("2025/12/25 14:30:05 UTC", "2025-12-25T14:30:05+00:00"),
        ("25/Dec/2025:14:30:00 +0100", "2025-12-25T14:30:00+01:00"),
        ("Thu, 25 Dec 2025 14:30:00 GMT", "2025-12-25T14:30:00+00:00"),
        ("2025-12-25 14:30", "2025-12-25 14:30"),
        ("1766673000000", "1766673000000"),
    ],
)
def test_times_become_iso(read, written, iso):
    assert read(f"y;at\na;{written}\n", "at", TIMED) == [iso]


def test_day_and_month_are_settled_by_the_whole_file_or_the_flag(read):
    text = "y,at\n" + "a,01/02/2025\n" * 1500
    with pytest.raises(StreamNBError, match=r"line 2, '01/02/2025'.*--time-format day-first"):
        read(text, "at", TIMED)
    assert read(text, "at", TIMED, time_format="month-first")[0] == "2025-01-02T00:00:00"
    assert read(text, "at", TIMED, time_format="%d/%m/%Y")[0] == "2025-02-01T00:00:00"
    times = read(text + "a,13/02/2025\na,02/14/2025\n", "at", TIMED)
    assert (times[0], times[-1]) == ("2025-02-01T00:00:00", 1503)


def test_times_and_amounts_are_guessed_only_on_request(read, caplog):
    text, columns = "y,at,due,fee\na,25/12/2025,1/2/2025,$5\n", Columns(["y"], exploring=True)
    assert read(text, columns=columns) == [["a", "25/12/2025", "1/2/2025", "$5"]]
    assert read(text, columns=replace(columns, guessing=True)) == [
        ["a", "2025-12-25T00:00:00", "1/2/2025", "5"]
    ]
    assert "due is not read as times" in caplog.text


@pytest.mark.slow
def test_init_and_evaluate_point_out_labels_and_read_times(offline):
    labels = ["yes", "no", "None", "yes.", "no"]
    rows = [f"{labels[n % 5]},p{n % 3},{n + 1:02}/03/2025 14:30\n" for n in range(20)]
    file = offline.write("f.csv", "".join(rows))
    config = offline.write(
        "c.toml",
        'label = "y"\ntime = "at"\nhalf_life = "7d"\n'
        '[attributes]\nplan = "category"\nat = "time"\n',
    )
    for command in (["init", "--label", "y"], ["evaluate", "--config", config]):
        said = offline.run(*command, file, "--columns", "y,plan,at").stderr
        assert "'none' is learned as a class" in said
        assert "'yes' and 'yes.'" in said
        assert "bad" not in said


def test_a_spreadsheets_day_numbers_are_pointed_out(offline):
    config = offline.write("c.toml", 'label = "y"\n[attributes]\nat = "time"\n')
    file = offline.write("f.csv", "y,at\na,45717.6875\nb,45718.25\n")
    assert "read as seconds since 1970" in offline.run("evaluate", file, "--config", config).stderr
