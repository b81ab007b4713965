"""Words in Python: events that are counts of words."""

import inspect
from collections.abc import Mapping
from typing import Any

from stream_nb.model.attributes import Bag
from stream_nb.model.model import Model

WORDS_AS_NUMBERS = (
    "Each word of this pipeline would be a number of its own, from which little is learned. "
    "Put BagOfWords directly before NaiveBayes, or give it the text itself with attributes="
    '{"text": "text"}.'
)


def bag_of(model: Model) -> str | None:
    """The attribute that takes all undeclared fields as its words, if there is one."""
    bags = [name for name, attribute in model.attributes.items() if isinstance(attribute, Bag)]
    if len(bags) > 1:
        raise ValueError("attributes: only one can be a bag, since it takes all other fields")
    return bags[0] if bags and not model.schema.label else None  # the service gathers nothing


def is_word(name: str, bag: str, model: Model) -> bool:
    schema = model.schema
    return name == bag or not (name in model.attributes or name in (schema.time, schema.tenant))


def gathered(event: Mapping[Any, Any], bag: str, model: Model) -> dict[Any, Any]:
    """The event with its words moved into one field."""
    words = {name: raw for name, raw in event.items() if is_word(str(name), bag, model)}
    return {name: raw for name, raw in event.items() if name not in words} | {bag: words}


def steps_before(classifier: object) -> list[Any]:
    """If the call comes from a River pipeline, the steps that feed this classifier or its wrapper.

    Word counts look just like {"age": 30, "kids": 2}, and River tells a step nothing about its
    neighbours. So only the call stack can say which of the two an event is.
    """
    frame = inspect.currentframe()
    callers: list[Any] = []
    while frame := frame and frame.f_back:
        module, caller = frame.f_globals.get("__name__", ""), frame.f_locals.get("self")
        if module == "river.compose.pipeline":
            steps = list(getattr(caller, "steps", {}).values())
            if len(steps) > 1 and any(steps[-1] is one for one in (classifier, *callers)):
                return steps[:-1]
        elif module.startswith("river."):
            callers.append(caller)
    return []


def counts_words(step: Any) -> bool:
    from river import compose, feature_extraction  # They are slow to import.

    if isinstance(step, compose.Pipeline):
        return counts_words(step[-1])
    if isinstance(step, compose.TransformerUnion):
        return all(map(counts_words, step.transformers.values()))
    weighs = isinstance(step, feature_extraction.TFIDF)
    return isinstance(step, feature_extraction.BagOfWords) and not weighs


def reads_text(step: Any) -> bool:
    from river.feature_extraction import BagOfWords

    inner = getattr(step, "steps", None) or getattr(step, "transformers", {})
    return isinstance(step, BagOfWords) or any(map(reads_text, inner.values()))
