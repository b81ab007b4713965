"""The search for good settings, which `init` and `evaluate --compare` share.

It starts from plain Naive Bayes and tries one more idea at a time, from the cheapest to the
dearest. An idea stays only if it clearly beats the best so far, so of near ties the simpler wins.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any

from stream_nb.common.times import ROW_NUMBER, seconds_of
from stream_nb.model.attributes import Attribute, Number, Text
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.numbers import histogram_for
from stream_nb.offline.trial.trials import Examples, Trial, run_trial

FEWEST_EXAMPLES = 2
_ALPHAS = (1.0, 0.3, 0.1, 0.03)
_MOST_PAIRED = 32  # attributes; the work for each event grows with their square
_MOST_AFTER_TRIMMING = 64  # attributes; fitting weights up to the very limit is too slow to search
_HALF_LIVES = (3000, 300, 30)  # These are in events.
_DELAYS = (8, 2, 1)  # With a label delay, half-lives of so many delays are tried instead.
_MOST_FADING_PAIRS = 300_000  # pairs times events; past it, forgetting is tried without pairs
_CLUMPING = 5  # standard errors
_FORGETTING_MARGIN = 0.02  # it needs times and more memory, so it has to gain more

_SORTED_MARGIN = 0.15  # In a sorted file neighbours are alike, which flatters a short half-life.

Step = Callable[[], None]


@dataclass(frozen=True)
class Found:
    chosen: Trial
    plain: Trial
    """Naive Bayes on the attributes as they were given."""
    trials: list[Trial]
    shuffled: bool
    weakest: list[str]
    """The attributes that were left out so that calibration fits its limit on weights."""
    met_limit: bool
    """Whether some settings had too many attributes to be calibrated whole."""

    @property
    def beats_majority(self) -> bool:
        return self.chosen.result.beats(self.plain.majority)


class Search:
    """One search. `extras` are further attributes to try, or other kinds for some.

    A half-life goes by the schema's `time`, and else by the row. If the search `may_trim`, it
    also tries to calibrate the strongest attributes where all of them need too many weights.
    """

    def __init__(
        self,
        schema: Schema,
        scoring: Scoring,
        examples: Examples,
        extras: Mapping[str, Attribute] | None = None,
        may_trim: bool = False,
    ) -> None:
        self._may_trim, self._met_limit = may_trim, False
        self._losses_alone: dict[str, float] = {}
        self._given, self._examples, self._extras = schema, examples, extras or {}
        self._given_scoring = scoring
        self._trials: list[Trial] = []
        self._best: Trial | None = None
        self.steps: dict[str, Step] = {
            "alpha and calibration": self._try_plain,
            "histograms": self._try_histograms,
            "sets and times": self._try_extras,
            "pairs of words": self._try_word_pairs,
            "pairs of attributes": self._try_pairs,
            "forgetting": self._try_forgetting,
        }

    def run(self, announce: Callable[[str], object] = lambda _: None) -> Found:
        """`announce` is told of each step before it begins."""
        for name, step in self.steps.items():
            announce(name)
            step()
        chosen, shuffled = self._chosen, self._examples.shuffled
        weakest = [name for name in self._given.attributes if name not in chosen.schema.attributes]
        return Found(chosen, self._trials[0], self._trials, shuffled, weakest, self._met_limit)

    @property
    def _chosen(self) -> Trial:
        assert self._best
        return self._best

    def _try_plain(self) -> None:
        time = self._given.time if self._given_scoring.label_delay else None
        plain = _changed(self._given, model="naive-bayes", half_life=None, time=time)
        self._try(plain, alphas=list(dict.fromkeys([self._given_scoring.alpha, *_ALPHAS])))

    def _try_histograms(self) -> None:
        self._try_kinds(self._histograms(for_pairs=False))

    def _try_extras(self) -> None:
        self._try_kinds(self._extras)

    def _try_word_pairs(self) -> None:
        kinds = self._chosen.schema.attributes
        texts = {
            name: replace(kind, ngrams=2) for name, kind in kinds.items() if isinstance(kind, Text)
        }
        self._try_kinds(texts, _ALPHAS[1:])

    def _try_pairs(self) -> None:
        kinds = self._chosen.schema.attributes | self._histograms(for_pairs=True)
        if 2 <= sum(kind.joins_pairs for kind in kinds.values()) <= _MOST_PAIRED:
            self._try(_changed(self._chosen.schema, model="aode", attributes=kinds))

    def _try_forgetting(self) -> None:
        """Tries all half-lives if errors come in runs, else ever shorter ones while they help."""
        if self._examples.shuffled:
            return
        lasting, loss = self._chosen, self._chosen.result.loss
        # A rule that turns shows in the errors of any model that can learn it at all.
        alone = max(t.result.clumping for t in self._trials if t.schema.model != "aode")
        clumped = max(self._trials, key=lambda trial: trial.result.clumping)
        drifts = clumped.result.clumping > _CLUMPING
        schema = (
            clumped.schema if drifts and clumped.result.clumping > 2 * alone else lasting.schema
        )
        if drifts:  # Histograms may have lost so far only because the rule turns.
            kinds = self._histograms(for_pairs=schema.model == "aode")
            schema = _changed(schema, attributes=schema.attributes | kinds)
        for fading in self._forgetting(schema):
            trials = self._run(fading, self._scorings(fading))
            self._consider(trials, *([_FORGETTING_MARGIN] if self._chosen is lasting else []))
            loss, before = min(trial.result.loss for trial in trials), loss
            if loss >= before and not drifts:
                break
        # Forgetting can also help by making a model less sure, or on a sorted file. But then the
        # order of the rows is of no use to it, whereas for a rule that changes it is.
        if (best := self._chosen) is not lasting:
            mixed = run_trial(best.schema, best.scoring, self._examples, mixed=True)
            is_sorted = self._given.time in (None, ROW_NUMBER) and any(
                map(self._examples.is_sorted_by, best.schema.attributes)
            )
            margin = _SORTED_MARGIN if is_sorted else _FORGETTING_MARGIN
            self._best = best if best.result.beats(mixed.result, margin) else lasting

    def _forgetting(self, schema: Schema) -> Iterator[Schema]:
        """The schema with each half-life that is worth a try, from the longest down."""
        time, rows = self._given.time or ROW_NUMBER, len(self._examples)
        gap, delay = self._examples.usual_gap(time), self._given_scoring.label_delay
        spans = [float(f"{events * gap:.2g}") for events in _HALF_LIVES]
        if delay and seconds_of(delay) * _DELAYS[0] > spans[-1]:
            around = [seconds_of(delay) * times for times in _DELAYS]
            spans = [span for span in spans if span > 3 * around[0]] + around
        pairs = comb(sum(map(schema.pairs_up, schema.attributes.values())), 2)
        for span in spans:
            if span >= 0.001 and 3 * span <= rows * gap:
                costly = pairs * rows > _MOST_FADING_PAIRS * min(1, span / gap / _HALF_LIVES[1])
                model = "naive-bayes" if costly else schema.model
                yield _changed(schema, half_life=span, time=time, model=model)

    def _histograms(self, for_pairs: bool) -> dict[str, Attribute]:
        histograms: dict[str, Attribute] = {}
        for name, kind in self._chosen.schema.attributes.items():
            if isinstance(kind, Numeric):
                numbers = self._examples.values(name, Number(range=kind.range))
                histograms[name] = histogram_for(
                    kind, [x for x in numbers if x is not None], for_pairs
                )
        return histograms

    def _try_kinds(self, kinds: Mapping[str, Attribute], alphas: Sequence[float] = ()) -> None:
        schema = self._chosen.schema
        if (attributes := schema.attributes | dict(kinds)) != schema.attributes:
            self._try(_changed(schema, attributes=attributes), alphas)

    def _try(self, schema: Schema, alphas: Sequence[float] = ()) -> None:
        self._consider(self._run(schema, self._scorings(schema, alphas)))
        if self._may_trim and schema.model != "aode" and not _can_calibrate(schema):
            self._met_limit, trimmed = True, self._trimmed(schema)
            calibrated = [s for s in self._scorings(trimmed, alphas) if s.calibrate]
            self._consider(self._run(trimmed, calibrated))

    def _trimmed(self, schema: Schema) -> Schema:
        """The schema with only its strongest attributes, few enough to be calibrated quickly."""
        kinds = schema.attributes
        for name in kinds.keys() - self._losses_alone.keys():
            self._losses_alone[name] = self._examples.loss_alone(name, kinds[name])
        ranked = sorted(kinds, key=self._losses_alone.__getitem__)[:_MOST_AFTER_TRIMMING]

        def strongest(count: int) -> Schema:
            names = set(ranked[:count])
            kept = {name: kind for name, kind in kinds.items() if name in names}
            return schema.model_copy(update={"attributes": kept})

        too_many = bisect_left(
            range(len(ranked) + 1), True, key=lambda n: not _can_calibrate(strongest(n))
        )
        return _changed(strongest(too_many - 1))

    def _scorings(self, schema: Schema, alphas: Sequence[float] = ()) -> list[Scoring]:
        """The scorings to try: each alpha, or else the best so far, plain and then calibrated."""
        alphas = alphas or [self._chosen.scoring.alpha]
        has_text = any(isinstance(kind, Text) for kind in schema.attributes.values())
        # Calibration has no use for alpha, but in text.
        calibrated = (alphas if has_text else [1.0]) if _can_calibrate(schema) else []
        choices = [*((alpha, False) for alpha in alphas), *((alpha, True) for alpha in calibrated)]
        return [
            self._given_scoring.model_copy(update={"alpha": alpha, "calibrate": calibrate})
            for alpha, calibrate in choices
        ]

    def _run(self, schema: Schema, scorings: Sequence[Scoring]) -> list[Trial]:
        self._trials += (trials := [run_trial(schema, s, self._examples) for s in scorings])
        return trials

    def _consider(self, trials: Sequence[Trial], *margin: float) -> None:
        for trial in trials:
            if not self._best or trial.result.beats(self._best.result, *margin):
                self._best = trial


def _changed(schema: Schema, **changes: Any) -> Schema:
    return Schema.model_validate(schema.stored() | changes)


def _can_calibrate(schema: Schema) -> bool:
    return True
