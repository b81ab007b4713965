"""What sets one class apart from all others, beyond chance."""

from itertools import islice
from typing import Any

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.attributes import Set
from stream_nb.model.attributes.base import Learned
from stream_nb.model.description import commonest, describe_attribute, telling
from stream_nb.model.model import TenantModel

from .excerpt import CANDIDATE_WORDS, MOST_ATTRIBUTES, MOST_VALUES, is_open_ended
from .shapes import ClassProfile, OwnValue

_BEYOND_CHANCE = 3.5  # standard errors, since many values are tried
_FEWEST = 5  # times
_LEAST_GAP = 0.02  # of the events


def class_profile(model: TenantModel, label: str) -> ClassProfile:
    profile = ClassProfile(label=label, attributes={}, units={})
    if label not in model.classes:
        return profile
    place = model.classes.index(label)
    for name, attribute in islice(model.attributes.items(), MOST_ATTRIBUTES):
        counts = model.baseline(name).counts
        unit, totals = "events", counts.totals().ravel()
        if isinstance(attribute, Set):
            totals = np.array([model.class_counts.get(each, 0) for each in model.classes])
        elif attribute.has_words:
            unit = "words"
        if is_open_ended(attribute):
            keys = commonest(*counts.by_value(place), CANDIDATE_WORDS)
            found = _commoner(keys, counts.at(keys).own[:, 0], totals, place, unit)
        elif (learned := describe_attribute(model, name, 1.0)).get("gaussians"):
            unit, found = "mean", _other_mean(learned, place)
        elif rows := learned.get("counts"):
            matrix = np.array([list(row.values()) for row in rows.values()]).T
            found = _commoner(list(rows), matrix, totals, place, unit)
        else:
            continue
        profile["attributes"][name], profile["units"][name] = found, unit
    return profile


def _commoner(
    keys: list[str], counts: Floats, totals: Floats, place: int, unit: str
) -> list[OwnValue]:
    matrix, totals = _beside_others(counts, place), np.maximum(1, _beside_others(totals, place))
    own, others = (matrix / totals).T
    pooled = matrix.sum(axis=1) / totals.sum()
    errors = np.sqrt(pooled * (1 - pooled) * (1 / totals).sum())
    least = np.maximum(_BEYOND_CHANCE * errors, _LEAST_GAP if unit == "events" else 0)
    stands_out = (own - others > least) & (matrix[:, 0] >= _FEWEST)
    order = np.argsort(-telling(matrix, totals)[:, 0], kind="stable")
    return [
        {"value": keys[at], "share": float(own[at]), "share_elsewhere": float(others[at])}
        for at in order[stands_out[order]][:MOST_VALUES]
    ]


def _other_mean(learned: Learned, place: int) -> list[OwnValue]:
    events = np.array(list(learned["observed"].values()), float)
    means, deviations = np.array([[g["mean"], g["sd"]] for g in learned["gaussians"].values()]).T
    if (sizes := _beside_others(events, place)).min() < _FEWEST:
        return []
    own, others = (_beside_others(events * means, place) / sizes).tolist()
    error = np.sqrt((_beside_others(events * deviations**2, place) / sizes**2).sum())
    is_apart = abs(own - others) > _BEYOND_CHANCE * error
    return [{"value": "mean", "share": own, "share_elsewhere": others}] if is_apart else []


def _beside_others(by_class: Any, place: int) -> Any:
    return np.stack([by_class[place], by_class.sum(axis=0) - by_class[place]], axis=-1)
