"""Events whose fields are words and whose values are counts."""

import inspect
from collections.abc import Mapping
from typing import Any

from stream_nb.model.attributes import Bag
from stream_nb.model.model import Model


def bag_of(model: Model) -> str | None:
    """The attribute that takes all undeclared fields as its words, if there is one."""
    bags = [name for name, attribute in model.attributes.items() if isinstance(attribute, Bag)]
    if len(bags) > 1:
        raise ValueError("attributes: only one can be a bag, since it takes all other fields")
    return bags[0] if bags and not model.schema.label else None  # the service gathers nothing


def is_word(name: str, bag: str, model: Model) -> bool:
    return name == bag or not (name in model.attributes or name == model.schema.time)


def gathered(event: Mapping[Any, Any], bag: str, model: Model) -> dict[Any, Any]:
    """The event with its words moved into one field."""
    words = {name: raw for name, raw in event.items() if is_word(str(name), bag, model)}
    return {name: raw for name, raw in event.items() if name not in words} | {bag: words}


def follows_bag_of_words(classifier: object) -> bool:
    """Whether the call comes from a pipeline in which `BagOfWords` feeds this classifier.

    Word counts look just like {"age": 30, "kids": 2}, and River tells a step nothing about its
    neighbours. So only the call stack can say which of the two an event is.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == "river.compose.pipeline":
            steps = list(getattr(frame.f_locals.get("self"), "steps", {}).values())
            if len(steps) > 1 and steps[-1] is classifier:
                return _counts_words(steps[-2])
    return False


def _counts_words(step: Any) -> bool:
    from river import compose, feature_extraction  # slow to import, and the services need neither

    if isinstance(step, compose.Pipeline):
        return _counts_words(step[-1])
    if isinstance(step, compose.TransformerUnion):
        return all(map(_counts_words, step.transformers.values()))
    weighs = isinstance(step, feature_extraction.TFIDF)
    return isinstance(step, feature_extraction.BagOfWords) and not weighs
