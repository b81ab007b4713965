import json
from itertools import compress

import pandas as pd

from stream_nb import NaiveBayes
from stream_nb.common.records import Record
from stream_nb.formats.events.parser import BatchParser
from stream_nb.model.listing import Listing, differences, new_counts


def trained(examples, calibrate=False, **options):
    """It gives the textbook's scores, unless it is told to `calibrate`."""
    model = NaiveBayes(calibrate=calibrate, **options)
    for x, y in examples:
        model.learn_one(x, y)
    return model


def trained_at_once(examples, calibrate=False, **options):
    """The model that `trained` gives, from one data frame, which is much quicker."""
    events, labels = zip(*examples)
    model = NaiveBayes(calibrate=calibrate, **options)
    model.learn_many(pd.DataFrame(events, dtype=object), list(labels))
    return model


class Comparable:
    """Counts that equal others with the same cells, whatever their vocabularies."""

    def __init__(self, counts):
        self.counts = counts

    def __eq__(self, other):
        other = getattr(other, "counts", other)
        return self.counts.events == other.events and not list(differences(self.counts, other))

    def copy(self):
        """The counts as they are now, whatever is learned later."""
        blank = new_counts(half_life=self.counts.half_life)
        return Comparable(Listing.of(self.counts).counts(blank))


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
