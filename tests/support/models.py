import json
from itertools import compress

from stream_nb import NaiveBayes
from stream_nb.common.records import Record
from stream_nb.formats.events.parser import BatchParser
from stream_nb.model.listing import differences


def trained(examples, **options):
    model = NaiveBayes(**options)
    for x, y in examples:
        model.learn_one(x, y)
    return model


class Comparable:
    """Counts that equal others with the same cells, whatever their vocabularies."""

    def __init__(self, counts):
        self.counts = counts

    def __eq__(self, other):
        return not list(differences(self.counts, getattr(other, "counts", other)))


def counts(classifier):
    return Comparable(classifier._model.counts)


def as_batch(schema, examples, retractions=()):
    """The examples as the trainer reads them from a topic."""
    values = [json.dumps(x | {schema.label: y}).encode() for x, y in examples]
    records = [Record("", 0, 0, 10**12, None, value) for value in values]
    for record in compress(records, retractions):
        record.headers = [("stream-nb-retract", None)]
    parsed = BatchParser(schema, labeled=True).parse(records)
    assert not parsed.bad
    return parsed.batch
