"""A Naive Bayes classifier that runs as a Kafka service. Only these names are public."""

from stream_nb.classifier import NaiveBayes
from stream_nb.client import Client
from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.model.scores import Explanation

__all__ = ["BadEvent", "Client", "Explanation", "NaiveBayes", "StreamNBError"]
