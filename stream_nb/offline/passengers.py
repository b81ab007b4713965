"""The sample data: the 1,316 passengers of the Titanic.

The counts are those of Joseph Hilbe's `titanic` data in the R package COUNT.
"""

import csv
from itertools import product
from pathlib import Path

_GROUPS = product(("1st class", "2nd class", "3rd class"), ("adults", "child"), ("man", "women"))
_SURVIVED = (57, 140, 5, 1, 14, 80, 11, 13, 75, 76, 13, 14)
_DIED = (118, 4, 0, 0, 154, 13, 0, 0, 387, 89, 35, 17)
_PEOPLE = [
    (*group, outcome)
    for group, survived, died in zip(_GROUPS, _SURVIVED, _DIED)
    for outcome in ["yes"] * survived + ["no"] * died
]

CONFIGURATION = """\
name = "passengers"
label = "survived"
calibrate = false

[attributes]
class = "category"
age = "category"
sex = "category"
"""
_FIELDS = ("id", "class", "age", "sex", "survived")


def passengers() -> list[dict[str, str]]:
    return [dict(zip(_FIELDS, (f"p{row}", *person))) for row, person in enumerate(_PEOPLE, 1)]


def write_csv(path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, _FIELDS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(passengers())
