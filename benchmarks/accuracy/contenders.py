"""Who takes part, by the names that `--who` takes."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.accuracy import boosting, logistic, online, ours, vowpal


class Contender(NamedTuple):
    title: str
    run: Callable
    """From a `Stream` to a `Run`, or to None if it cannot take that stream."""


CONTENDERS = {
    "init": Contender("**init**", ours.whole_file),
    "quarter": Contender("**init on a quarter**", ours.first_quarter),
    "plain": Contender("init --plain", ours.plain),
    "vw": Contender("Vowpal Wabbit", vowpal.vowpal_wabbit),
    "boosting": Contender("Boosting", boosting.boosting),
    "lightgbm": Contender("LightGBM", boosting.lightgbm),
    "logistic": Contender("Logistic regression", logistic.logistic),
    "forest": Contender("Forest", online.forest),
    "majority": Contender("Majority", online.majority),
    "last": Contender("Last label", online.last_label),
}
GROUPS = {
    "ours": ("init", "quarter", "plain"),
    "peers": ("vw", "boosting", "lightgbm", "logistic", "forest"),
    "baselines": ("majority", "last"),
}
