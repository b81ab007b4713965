"""Random events of every kind of attribute, for property tests."""

from hypothesis import strategies as st

ATTRIBUTES = {
    "colour": "category",
    "shape": "category",
    "size": "number",
    "weight": {"kind": "number", "bins": [0, 1.5], "range": [-100, 100]},
    "notes": "text",
    "title": {"kind": "text", "ngrams": 2},
    "price": {"kind": "histogram", "bins": [0, 2.5], "digits": 2},
    "tags": "set",
    "at": "time",
    "place": {"kind": "vector", "size": 3},
}

numbers = st.floats(-1e6, 1e6) | st.integers(-3, 3) | st.sampled_from([None, "2.5", "NA", 1e200])
texts = st.lists(st.sampled_from(["ok", "Bad", "très", "東京", "x y"])).map(" ".join)
events = st.fixed_dictionaries(
    {"colour": st.sampled_from(["red", " Red", "blue", 1, "1.0", True, None, ""])},
    optional={
        "shape": st.sampled_from(["round", "square", "flat", 7, "007", 2.5]),
        "size": numbers,
        "weight": numbers,
        "notes": texts,
        "title": texts,
        "price": numbers,
        "tags": st.lists(st.sampled_from(["new", "NEW", 7, None, "a|b"])) | st.just("new|7"),
        "place": st.lists(st.sampled_from([0, -1.5, 0.1, 700]), min_size=3, max_size=3)
        | st.sampled_from([None, "[1, 2, 3]"]),
        "at": st.integers(0, 10**6) | st.sampled_from([None, "2026-01-05T09:30+01:00"]),
    },
)
examples = st.lists(st.tuples(events, st.sampled_from("abc")), min_size=1, max_size=25)
alphas = st.sampled_from([0.0, 0.5, 1.0])
models = st.sampled_from(["naive-bayes", "aode"])


def seeded_events(chance, size, tenants="pqr", labels="abc"):
    """Examples from a `random.Random`, with a time `t` and a tenant `org`. It is much quicker."""
    for at in range(size):
        words = ["ok", "bad", "fine", "late", "new", "old"]
        x = {
            "colour": chance.choice(words),
            "shape": chance.choice(words[:3]),
            "size": chance.choice([1, 2.5, -3, 40]),
            "weight": chance.uniform(-1, 3),
            "notes": " ".join(chance.choices(words, k=3)),
            "title": " ".join(chance.choices(words, k=2)),
            "price": chance.choice([-1, 0.5, 2, 7, 30]),
            "tags": chance.sample(words, 2),
            "at": chance.randrange(10**6),
            "place": chance.choices([0, -1.5, 0.1, 7], k=3),
        }
        x = {name: value for name, value in x.items() if chance.random() < 0.8}
        tenant = chance.choice(tenants)
        own_labels = labels[tenants.index(tenant) % len(labels) :]
        yield x | {"t": at + chance.randrange(3), "org": tenant}, chance.choice(own_labels)
