import json

from stream_nb import NaiveBayes
from stream_nb.parsing import EventReader
from stream_nb.transport.interface import Record


def trained(examples, **options):
    model = NaiveBayes(**options)
    for x, y in examples:
        model.learn_one(x, y)
    return model


def counts(classifier):
    return classifier._model.counts


def as_batch(schema, examples):
    """The examples as the trainer reads them from a topic."""
    values = [json.dumps(x | {schema.label: y}).encode() for x, y in examples]
    parsed = EventReader(schema, labeled=True).parse([Record("", 0, 0, 0, None, v) for v in values])
    assert not parsed.bad
    return parsed.batch
