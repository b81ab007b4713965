"""Random events of every kind of attribute, for property tests."""

from hypothesis import strategies as st

ATTRIBUTES = {
    "colour": "category",
    "shape": "category",
    "size": "number",
    "weight": {"kind": "number", "bins": [0, 1.5], "range": [-100, 100]},
    "notes": "text",
}

numbers = st.floats(-1e6, 1e6) | st.integers(-3, 3) | st.sampled_from([None, "2.5", "NA", 1e200])
events = st.fixed_dictionaries(
    {"colour": st.sampled_from(["red", " Red", "blue", 1, "1.0", True, None, ""])},
    optional={
        "shape": st.sampled_from(["round", "square", "flat", 7, "007", 2.5]),
        "size": numbers,
        "weight": numbers,
        "notes": st.lists(st.sampled_from(["ok", "Bad", "très", "東京", "x y"])).map(" ".join),
    },
)
examples = st.lists(st.tuples(events, st.sampled_from("abc")), min_size=1, max_size=25)
alphas = st.sampled_from([0.0, 0.5, 1.0])
models = st.sampled_from(["naive-bayes", "aode"])
