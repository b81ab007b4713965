import pytest

from stream_nb.common.values import canonical, canonical_column


@pytest.mark.parametrize(
    "same",
    [
        (1, 1.0, "1", "1.0", " 1.00 "),
        (0, -0.0, "-0.0"),
        ("Café", "cafe\u0301", " CAFÉ\u00a0"),
        ("Straße", "STRASSE"),
        (True, "true", "TRUE"),
        (1e21, 10**21),
        (0.00001, "0.000010"),
    ],
)
def test_spellings_of_one_value(same):
    assert len({*map(canonical, same), *canonical_column(same)}) == 1


def test_values_that_stay_apart():
    values = ["007", "7", 1, True, 0, False, "10", 2**60, 2**60 + 1, "x" * 999, "x" * 999 + "y"]
    assert len(set(canonical_column(values))) == len(values)
    assert max(map(len, canonical_column(values))) <= 256
