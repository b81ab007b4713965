"""A table of customers, the changes made to it, and its counts as SQL and as a model give them."""

import json
from collections import Counter

from tests.faults.checker import cells_of

CONFIGURATION = """
label = "churned"
id = "id"
[attributes]
plan = "category"
seats = "category"
renewal = "category"
spend = {{ kind = "number", bins = [50.25] }}
discount = {{ kind = "number", bins = [0.125] }}
signed_up = "time"
seen = "time"
tags = "set"
[input]
envelope = "debezium"
[topics]
labeled = "{topic}"
unlabeled = "{topic}"
"""
_HOUR = "to_char({}, 'dy HH24\":00\"')"
_BIN = "CASE WHEN {0} < {1} THEN '< {1}' WHEN {0} >= {1} THEN '>= {1}' END"
_VALUES = {
    "plan": "plan",
    "seats": "seats::text",
    "renewal": "renewal::text",
    "spend": _BIN.format("spend", 50.25),
    "discount": _BIN.format("discount", 0.125),
    "signed_up": _HOUR.format("signed_up"),
    "seen": _HOUR.format("seen AT TIME ZONE 'UTC'"),
    "tags": "unnest(tags)",
}
"""For each attribute, the SQL for the value that the model counts."""
_LABEL = "(ARRAY['yes', 'no', 'no'])[1 + floor(random() * 3)]"


def create(name):
    return f"""
        CREATE TABLE {name} (
            id serial PRIMARY KEY, plan text NOT NULL, seats integer DEFAULT 1,
            renewal date NOT NULL, spend numeric(8, 2) NOT NULL, discount numeric,
            signed_up timestamp NOT NULL, seen timestamptz, tags text[], notes text,
            valid_until timestamp DEFAULT 'infinity',
            active boolean NOT NULL DEFAULT true, churned text
        );
        ALTER TABLE {name} ALTER notes SET STORAGE EXTERNAL;
    """


def insert(name, rows):
    """A third have no label yet. Some notes are so long that PostgreSQL stores them apart."""
    return f"""
        INSERT INTO {name}
            (plan, seats, renewal, spend, discount, signed_up, seen, tags, notes, churned)
        SELECT (ARRAY['free', 'pro', 'équipe'])[1 + floor(random() * 3)],
            nullif(floor(random() * 4), 0), date '2027-01-01' + (random() * 5)::int,
            random() * 120 - 10, CASE WHEN n % 4 > 0 THEN round(random()::numeric / 4, n % 5) END,
            timestamp '1969-12-01' + random() * interval '60 years',
            CASE WHEN n % 5 > 0 THEN timestamptz '2026-01-01' + random() * interval '1 year' END,
            (ARRAY['gift', 'sale', 'new'])[1:n % 4],
            CASE WHEN n % 50 = 0 THEN repeat('long ', 1000) END,
            CASE WHEN n % 3 > 0 THEN {_LABEL} END
        FROM generate_series(1, {rows}) n;
    """


def updates(name):
    return f"""
        UPDATE {name} SET churned = {_LABEL} WHERE churned IS NULL AND random() < 0.7;
        UPDATE {name} SET churned = {_LABEL} WHERE random() < 0.1;
        UPDATE {name} SET churned = NULL WHERE random() < 0.05;
        UPDATE {name} SET spend = 100.5 - spend, discount = discount * 1.5 WHERE random() < 0.2;
        UPDATE {name} SET signed_up = signed_up + interval '5 h', seen = '2026-06-01 23:30-07',
            renewal = renewal + 1 WHERE random() < 0.2;
        UPDATE {name} SET seats = NULL, tags = ARRAY['moved'] WHERE random() < 0.1;
        UPDATE {name} SET active = false WHERE random() < 0.1;
        BEGIN; UPDATE {name} SET plan = 'never'; ROLLBACK;
    """


def change_keys(name):
    return f"UPDATE {name} SET id = -id WHERE id % 10 = 0;"


def delete(name):
    return f"DELETE FROM {name} WHERE random() < 0.2;"


def grouped(postgres, name):
    """The count of each attribute, value and class, by GROUP BY."""
    counts = Counter()
    for attribute, value in {"": "''", **_VALUES}.items():
        rows = f"SELECT {value} AS value, churned FROM {name} WHERE churned IS NOT NULL"
        query = f"SELECT value, churned, count(*) FROM ({rows}) r WHERE value IS NOT NULL"
        counts.update({(attribute, v, c): n for v, c, n in postgres.rows(f"{query} GROUP BY 1, 2")})
    return counts


def learned(project):
    """The same counts, from the exported model."""
    project.run("model", "--export", "model.json")
    stored = json.loads((project.folder / "model.json").read_text())["counts"]
    cells = cells_of(stored, _VALUES).items()
    return Counter({(*(row or ("", "")), label): count for (_, label, *row), count in cells})
