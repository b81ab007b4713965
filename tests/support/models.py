import json
from itertools import compress

from stream_nb import NaiveBayes
from stream_nb.common.records import Record
from stream_nb.formats.events.parser import BatchParser


def trained(examples, **options):
    model = NaiveBayes(**options)
    for x, y in examples:
        model.learn_one(x, y)
    return model


def counts(classifier):
    return classifier._model.counts


def as_batch(schema, examples, retractions=()):
    """The examples as the trainer reads them from a topic."""
    values = [json.dumps(x | {schema.label: y}).encode() for x, y in examples]
    records = [Record("", 0, 0, 10**12, None, value) for value in values]
    for record in compress(records, retractions):
        record.headers = [("stream-nb-retract", None)]
    parsed = BatchParser(schema, labeled=True).parse(records)
    assert not parsed.bad
    return parsed.batch
