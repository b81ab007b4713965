"""`text` and `set` are multinomials: an event has a list of words, and each word is evidence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.model.attributes.base import SCALED, Attribute, Learned
from stream_nb.model.attributes.frequencies import describe_values
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_frequencies
from stream_nb.model.gathered import Gathered
from stream_nb.model.gathered_words import Words
from stream_nb.model.lift import Prior

_ENOUGH_FOR_A_LENGTH = 30  # events
_RARE = 3  # a new word often comes a few times in one text


class Multinomial(Attribute):
    has_words = True
    family = None
    skips_unseen = True

    def likelihoods(self, counts: Gathered, alpha: float) -> tuple[Floats, Flags]:
        logs, words = self._summed_logs(counts, counts.values[0], alpha)
        return logs, words > 0

    def lifts(self, counts: Gathered, prior: Prior) -> tuple[Sequence[Floats], Flags]:
        """Each part's evidence, and the same divided by the root of the number of its words.

        The words of a text repeat each other, so a long text proves less than their sum says.
        """
        lifts, used = [], np.zeros(1, bool)
        for texts in self.parts(counts.values[0]):
            logs, words = self._summed_logs(counts, texts, prior.alpha)
            centred = prior.centred(logs)
            lifts += [centred, centred / np.sqrt(np.maximum(1, words))]
            used = used | (words > 0)
        return lifts, used

    def parts(self, texts: Sequence[Any]) -> list[Sequence[Any]]:
        """The events' words, in as many parts as have terms of their own."""
        return [texts]

    def recent_lifts(self, lifetime: Gathered, recent: Gathered, prior: Prior) -> Sequence[Floats]:
        logs, _ = self.likelihoods(recent, prior.alpha)
        return [prior.centred(logs) / np.sqrt(np.maximum(1, _lengths(recent.values[0])))]

    def shown_shares(self, counts: Gathered, events: Floats) -> Mapping[str, Any]:
        """A scaled term is shown as it counts for a text of the usual length."""
        parts = sum(not part.endswith(SCALED) for part in self.terms)
        words = np.maximum(1, counts.totals().sum(axis=0)[0] / np.maximum(1, events) / parts)
        return {part: words**-0.5 if part.endswith(SCALED) else 1.0 for part in self.terms}

    def learned_presence(self, baseline: Baseline, values: Sequence[Any], events: int) -> float:
        """This is an estimate, since words are counted and events are not.

        Lengths vary widely, so the recent share is taken unless half of the words are gone.
        """
        words, now, found = baseline.values_each, len(values) / events, sum(map(len, values))
        if not words:
            return 0.0
        if found / events >= words / 2:
            return now
        if len(values) >= _ENOUGH_FOR_A_LENGTH:
            return min(1.0, words * len(values) / found)
        if words >= 1:
            return 1.0
        commonest = float(baseline.current.by_value()[1].max(initial=0))
        return max(now, commonest / baseline.remembered)

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        # One event's words go together, so the sample is of events, and long ones weigh more.
        lengths = _lengths(values)
        worth = float(lengths.mean() ** 2 / (lengths**2).mean())
        sizes = worth * learned, worth * len(values)
        return shift_of_frequencies(baseline, Counter(chain.from_iterable(values)), sizes, _RARE)

    def describe(self, baseline: Baseline, alpha: float) -> Learned:
        return describe_values(baseline, sorted(baseline.counts.by_value()[0]), alpha)

    def _summed_logs(
        self, counts: Gathered, texts: Sequence[Any], alpha: float
    ) -> tuple[Floats, Floats]:
        """The sum of log P(word | c) over each event's usable words, and their number."""
        words = Words(counts, texts)
        distinct = counts.distinct(words.new)
        chosen = words.known if self.skips_unseen or not alpha else words.known | True
        number = words.total(chosen) * (distinct > 0)
        totals = counts.totals(lambda: _lengths(texts)) + alpha * distinct
        logs = words.log_product(alpha, chosen)[:, None] - number * np.log(totals)
        logs = np.where(totals > 0, logs, -number * np.log(distinct))
        return np.where(number > 0, logs, 0.0), number


def _lengths(texts: Sequence[Any]) -> Floats:
    return np.array([len(text or ()) for text in texts], float)
