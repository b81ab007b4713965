"""The contenders with nothing to choose: River's forest, and the two baselines."""

from river.dummy import PriorClassifier
from river.forest import ARFClassifier

from benchmarks.accuracy.columns import Columns
from benchmarks.accuracy.grading import Run


def forest(stream):
    columns = Columns(stream)
    if columns.texts:
        return None
    model = ARFClassifier(nominal_attributes=columns.categories, seed=1)
    return _test_then_train(model, map(columns.values, stream.rows), stream.labels)


def majority(stream):
    return _test_then_train(PriorClassifier(), stream.rows, stream.labels)


def last_label(stream):
    return Run([{}, *({label: 1.0} for label in stream.labels[:-1])])


def _test_then_train(model, xs, labels):
    answers = []
    for x, label in zip(xs, labels):
        answers.append(model.predict_proba_one(x))
        model.learn_one(x, label)
    return Run(answers)
