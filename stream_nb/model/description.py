"""What a model has learned, as JSON for people and their tools."""

import heapq
import math
from typing import Any

from stream_nb.model.model import Model, log_prior


def describe_model(model: Model, alpha: float) -> dict[str, Any]:
    classes, counts = model.classes(), model.counts
    weights, unit = model.weights()
    attributes = {}
    for name, attribute in model.attributes.items():
        table = counts.tables[name]
        described = attribute.describe(table, classes, alpha) if classes else {}
        if weights is not counts:  # counts stay whole events, and estimates are what is scored with
            fresh = attribute.describe(weights.tables[name], classes, alpha * unit)
            described |= {key: fresh[key] for key in fresh.keys() & {"probabilities", "gaussians"}}
        attributes[name] = {
            "kind": attribute.kind,
            "over_limit": table.over_limit,
            **described,
        }
    return {
        "id": model.schema.model_id,
        "label": model.schema.label,
        "model": model.schema.model,
        "half_life": model.schema.half_life,
        "alpha": alpha,
        "events": counts.events,
        "classes": {label: counts.classes.get(label, 0) for label in classes},
        "priors": dict(zip(classes, map(math.exp, log_prior(weights, classes)))),
        "class_limit_reached": counts.classes_full,
        "attributes": attributes,
    }


def highlights(attribute: dict[str, Any], most: int) -> list[str]:
    """A described table's rows to show: all, the commonest, or the most telling words."""
    counts, probabilities = attribute.get("counts", {}), attribute.get("probabilities", {})

    def telling(word: str) -> float:
        high, low = max(probabilities[word].values()), min(probabilities[word].values())
        return float((high - low) ** 2 / (high + low))  # frequent, and unevenly so

    if attribute["kind"] == "text":
        return heapq.nlargest(most, counts, key=telling)
    if len(counts) <= most:
        return list(counts)
    return heapq.nlargest(most, counts, key=lambda value: sum(counts[value].values()))
