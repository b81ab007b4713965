"""The model as a River classifier, for events one at a time and in data frames."""

from stream_nb.classifier.naive_bayes import NaiveBayes

__all__ = ["NaiveBayes"]
