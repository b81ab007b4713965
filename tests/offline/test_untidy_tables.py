"""Notes, lists of objects and label spellings, from a table through to a saved model."""

import random

import pandas as pd
import pytest

from stream_nb import NaiveBayes
from tests.offline.test_init_and_evaluate import as_csv
from tests.offline.test_untidy_columns import orders, parcels


def accuracy(offline, file, rows):
    offline.configure(offline.run("init", file, "--label", "y").stdout)
    report = offline.json("evaluate", file, "--save", "m.json")
    assert report["events"] == rows
    return report["accuracy"]


@pytest.mark.slow
@pytest.mark.parametrize("mark", ".,")
def test_notes_among_a_tables_numbers_count_as_missing(offline, mark):
    rows = [{"kg": str(p["kg"]).replace(".", mark), "y": p["y"].upper()} for p in parcels(0.15)]
    assert accuracy(offline, offline.write("p.csv", as_csv(rows)), 1000) > 0.88
    assert NaiveBayes.load(offline.folder / "m.json").predict_one({"kg": 35}) == "B"


def test_notes_among_day_first_dates_count_as_missing(offline):
    rows = [
        {"at": f"{n % 28 + 1}/03/2026 {hour}:10" if n % 5 else "tbc", "y": "ab"[hour > 11]}
        for n, hour in enumerate(random.Random(0).choices(range(24), k=600))
    ]
    assert accuracy(offline, offline.write("d.csv", as_csv(rows)), 600) > 0.8


def test_a_path_goes_through_a_list_in_parquet(offline):
    pd.DataFrame(orders()).to_parquet(file := offline.folder / "o.parquet")
    assert accuracy(offline, file, 300) > 0.9
