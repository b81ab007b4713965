"""The search for good settings, which `init` and `evaluate --compare` share.

A calibrated model gives no weight to evidence that is of no use, and finds it once it matters. So
the search starts with all that is cheap: histograms, sets, times and, with a clock, a half-life.
What costs speed or memory is tried one idea at a time, and stays only if it gains.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import comb
from typing import Any

from stream_nb.common.times import ROW_NUMBER, seconds_of
from stream_nb.model import trees
from stream_nb.model.attributes import Attribute, Number, Text
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.numbers import histogram_for
from stream_nb.offline.trial.trials import NEAR_TIE, Examples, Trial, run_trial

FEWEST_EXAMPLES = 2
_TEXTBOOK = {"calibrate": False, "trees": False}
_TEXT_ALPHA, _LOWER_ALPHAS, _HIGHER_ALPHAS = 0.1, (0.03,), (0.3, 1.0)
_ALPHA_FOR_WORD_PAIRS = {1.0: 0.3, 0.3: 0.1, 0.1: 0.03, 0.03: 0.03}  # Their counts are smaller.
_HALF_LIVES = (3000, 300, 30)  # These are in events.
_DELAYS = (8, 2, 1)  # With a label delay, half-lives of so many delays are tried instead.
_CLUMPING = 5  # standard errors
_FORGETTING_MARGIN = 0.02  # Rows are a poor clock, so a half-life in rows has to gain more.
_SORTED_MARGIN = 0.15  # In a sorted file neighbours are alike, which flatters a short half-life.
_ENOUGH_FOR_TREES = 1000  # Fewer examples cannot show what trees will gain.
_PAIRS_MARGIN = 0.01
_HARM_MARGIN = 0.1  # Sets and times may matter later, so they go only if they do much harm.
_FEW_CATEGORIES = 3
_MOST_PAIRED = 32  # attributes; the work for each event grows with their square
_MOST_FADING_PAIRS = 100_000  # pairs times examples; pairs that fade are slow


@dataclass(frozen=True)
class Found:
    chosen: Trial
    plain: Trial
    """Textbook Naive Bayes on the attributes as they were given."""
    trials: list[Trial]
    shuffled: bool

    @property
    def beats_majority(self) -> bool:
        return self.chosen.result.beats(self.plain.majority)


class Search:
    """One search. `extras` are further attributes, or other kinds for some.

    A half-life goes by the schema's `time`, and else by the row.
    """

    def __init__(
        self,
        schema: Schema,
        scoring: Scoring,
        examples: Examples,
        extras: Mapping[str, Attribute] | None = None,
    ) -> None:
        self._given, self._examples, self._extras = schema, examples, extras or {}
        self._scoring = scoring
        self._has_clock = schema.time not in (None, ROW_NUMBER)
        self._trials: list[Trial] = []
        self._best: Trial
        self.steps: dict[str, Callable[[], None]] = {
            "calibration": self._start,
            "words": self._try_words,
            "forgetting": self._choose_half_life if self._has_clock else self._try_forgetting,
            "trees": self._try_trees,
            "pairs of attributes": self._try_pairs,
        }

    def run(self, announce: Callable[[str], object] = lambda _: None) -> Found:
        """`announce` is told of each step before it begins."""
        for name, step in self.steps.items():
            announce(name)
            step()
        return Found(self._best, self._trials[0], self._trials, self._examples.shuffled)

    def _start(self) -> None:
        time = self._given.time if self._scoring.label_delay else None
        schema = _changed(self._given, model="naive-bayes", half_life=None, time=time)
        plain = run_trial(schema, self._scoring.model_copy(update=_TEXTBOOK), self._examples)
        self._trials.append(plain)
        kinds = self._with_histograms(schema.attributes | dict(self._extras), for_pairs=False)
        cheap: dict[str, Any] = {"calibrate": True, "attributes": kinds}
        if self._has_clock and (spans := self._half_lives()):
            cheap |= {"half_life": _usual(spans), "time": self._given.time}
        if any(isinstance(kind, Text) for kind in kinds.values()):
            cheap["alpha"] = _TEXT_ALPHA
        self._best = self._varied(plain, **cheap)
        # In a few days of data, an hour or a weekday may only stand for one spell, and mislead.
        given = {name: kinds[name] for name in self._given.attributes}
        if given != kinds and plain.result.beats(self._best.result):
            self._keep(self._varied(self._best, attributes=given), _HARM_MARGIN)

    def _try_words(self) -> None:
        """Tries `alpha`, which a calibrated model uses only for text, and then pairs of words."""
        kinds = self._best.schema.attributes
        paired = {
            name: replace(kind, ngrams=2) for name, kind in kinds.items() if isinstance(kind, Text)
        }
        if not paired:
            return
        if not self._climb("alpha", _LOWER_ALPHAS):
            self._climb("alpha", _HIGHER_ALPHAS)
        if kinds | paired != kinds:
            alpha = _ALPHA_FOR_WORD_PAIRS[self._best.scoring.alpha]
            trial = self._varied(self._best, attributes=kinds | paired, alpha=alpha)
            if self._promises(trial):
                self._best = trial

    def _choose_half_life(self) -> None:
        """The half-life stays even if it gains nothing, as a calm sample rules out no storm."""
        if not (usual := self._best.schema.half_life):
            return
        spans = self._half_lives()
        if not self._climb("half_life", [span for span in spans if span < usual]):
            self._climb("half_life", [span for span in reversed(spans) if span > usual])

    def _try_forgetting(self, lasting: Trial | None = None) -> None:
        lasting = lasting or self._best
        self._try_half_lives(lasting)
        # After a sudden turn the weights are wrong until their next fit. A plain model has none.
        if not self._best.schema.is_timed and lasting.result.clumping > _CLUMPING:
            self._try_half_lives(self._varied(lasting, **_TEXTBOOK))

    def _try_half_lives(self, lasting: Trial) -> None:
        """Tries all half-lives if errors come in runs, else ever shorter ones while they help."""
        if self._examples.shuffled:
            return
        best = lasting
        for span in self._half_lives():
            if 3 * span > len(self._examples):
                continue
            trial = self._varied(lasting, half_life=span, time=ROW_NUMBER)
            if trial.result.loss < best.result.loss:
                best = trial
            elif lasting.result.clumping <= _CLUMPING:
                break
        if best is lasting or not best.result.beats(self._best.result, _FORGETTING_MARGIN):
            return
        # Forgetting can also help by making a model less sure, or on a sorted file. But then the
        # order of the rows is of no use to it, whereas for a rule that changes it is.
        mixed = run_trial(best.schema, best.scoring, self._examples, mixed=True)
        is_sorted = any(map(self._examples.is_sorted_by, best.schema.attributes))
        if best.result.beats(mixed.result, _SORTED_MARGIN if is_sorted else _FORGETTING_MARGIN):
            self._best = best

    def _try_trees(self) -> None:
        if not self._suits_trees():
            return
        trial = self._varied(self._best, trees=True)
        is_early = len(self._examples) < _ENOUGH_FOR_TREES
        if self._promises(trial) or (is_early and not self._best.result.beats(trial.result)):
            self._best = trial

    def _try_pairs(self) -> None:
        before = self._best
        kinds = self._with_histograms(before.schema.attributes, for_pairs=True)
        paired = sum(kind.joins_pairs for kind in kinds.values())
        may_fade = comb(paired, 2) * len(self._examples) <= _MOST_FADING_PAIRS
        if not 2 <= paired <= _MOST_PAIRED or (before.schema.is_timed and not may_fade):
            return
        trial = self._varied(before, model="aode", attributes=kinds)
        self._keep(trial, _PAIRS_MARGIN)
        # Among a few categories, pairs leave little for weights to mend, and their fit adds noise.
        are_categories = all(kind.kind == "category" for kind in kinds.values())
        if are_categories and len(kinds) <= _FEW_CATEGORIES and not before.schema.is_timed:
            textbook = self._varied(trial, **_TEXTBOOK)
            if self._promises(textbook) and textbook.result.beats(before.result, _PAIRS_MARGIN):
                self._best = textbook
        # A rule of two attributes that turns shows only in the errors of a model that sees it.
        alone = self._trials[1].result.clumping
        turns = trial.result.clumping > max(_CLUMPING, 2 * alone)
        if turns and may_fade and not before.schema.is_timed and "forgetting" in self.steps:
            self._try_forgetting(trial)

    def _suits_trees(self) -> bool:
        schema, labels = self._best.schema, self._examples.labels
        return (
            self._best.scoring.calibrate
            and not schema.tenant
            and len(schema.attributes) > 1
            and len(labels) >= trees.FEWEST_EVENTS
            and 2 <= len(set(labels)) <= trees.MOST_CLASSES
        )

    def _half_lives(self) -> list[float]:
        """The half-lives that are worth a try, from the longest down."""
        gap = self._examples.usual_gap(self._given.time)
        spans = [float(f"{events * gap:.2g}") for events in _HALF_LIVES]
        delay = seconds_of(self._scoring.label_delay) if self._scoring.label_delay else 0.0
        around = [delay * times for times in _DELAYS]
        if around[0] > spans[-1]:
            spans = [span for span in spans if span > 3 * around[0]] + around
        allowed = []
        for span in spans:
            with suppress(ValueError):  # A setting cannot be so short, or so long.
                allowed.append(seconds_of(span))
        return allowed

    def _with_histograms(
        self, kinds: Mapping[str, Attribute], for_pairs: bool
    ) -> dict[str, Attribute]:
        changed = dict(kinds)
        for name, kind in kinds.items():
            if isinstance(kind, Numeric):
                numbers = self._examples.numbers(name, Number(range=kind.range))
                changed[name] = histogram_for(kind, numbers, for_pairs)
        return changed

    def _climb(self, setting: str, values: Iterable[float]) -> bool:
        """Tries values for as long as each beats the best so far. Tells whether any did."""
        start = self._best
        for value in values:
            trial = self._varied(self._best, **{setting: value})
            self._keep(trial)
            if self._best is not trial:
                break
        return self._best is not start

    def _promises(self, trial: Trial) -> bool:
        """Trees and word pairs gain more as the data grows, so their gain need not be sure yet."""
        return trial.result.loss < (1 - NEAR_TIE) * self._best.result.loss

    def _keep(self, trial: Trial, margin: float = NEAR_TIE) -> None:
        if trial.result.beats(self._best.result, margin):
            self._best = trial

    def _varied(self, base: Trial, **changes: Any) -> Trial:
        """Runs a trial like another, but for these settings."""
        of_scoring = {name: changes.pop(name) for name in Scoring.model_fields if name in changes}
        schema = _changed(base.schema, **changes)
        trial = run_trial(schema, base.scoring.model_copy(update=of_scoring), self._examples)
        self._trials.append(trial)
        return trial


def _usual(half_lives: list[float]) -> float:
    """The second shortest. The lasting counts are kept too, so a long one would add little."""
    return half_lives[-2:][0]


def _changed(schema: Schema, **changes: Any) -> Schema:
    return Schema.model_validate(schema.stored() | changes)
