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
    return _test_then_train(model, list(map(columns.values, stream.rows)), stream)


def majority(stream):
    return _test_then_train(PriorClassifier(), stream.rows, stream)


def last_label(stream):
    return Run([{stream.labels[known - 1]: 1.0} if known else {} for known in stream.known])


def _test_then_train(model, xs, stream):
    answers = []
    for row, arrived in stream.turns():
        for earlier in arrived:
            model.learn_one(xs[earlier], stream.labels[earlier])
        answers.append(model.predict_proba_one(xs[row]))
    return Run(answers)
