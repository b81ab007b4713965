"""Vowpal Wabbit's logistic regression, set for speed: no interactions, and its own tokenizer."""

from statistics import mean, pstdev

from vowpalwabbit import PredictionType, Workspace

_RESERVED = str.maketrans("|:\n\r", "    ")  # these mean something in its text format


class Vowpal:
    """It is told the classes, the categories and the numbers' scales before it learns."""

    def __init__(self, attributes, events):
        self._classes = sorted({event["y"] for event in events})
        self._categories, self._numbers, self._texts = [], [], []
        options = "--quiet --loss_function logistic"
        for at, (name, setting) in enumerate(attributes.items()):
            setting = {"kind": setting} if isinstance(setting, str) else setting
            values = [event[name] for event in events if event[name] is not None]
            if setting["kind"] == "category":
                codes = {value: f"c{at}_{n}" for n, value in enumerate(dict.fromkeys(values))}
                self._categories.append((name, codes))
            elif setting["kind"] == "text":
                self._texts.append(name)
                options += " --ngram t2" if setting.get("ngrams", 1) > 1 else ""
            else:
                self._numbers.append((name, f"n{at}", mean(values), pstdev(values) or 1))
        self._two = len(self._classes) == 2
        many = f" --oaa {len(self._classes)} --probabilities -b 22"
        self._model = Workspace(options + (" --link logistic" if self._two else many))
        self._answer = PredictionType(self._model.get_prediction_type())

    def learn_one(self, x, y):
        place = self._classes.index(y)
        self._model.learn(f"{2 * place - 1 if self._two else place + 1} {self._line(x)}")

    def predict_proba_one(self, x):
        answer = self._model.predict(self._line(x), self._answer)
        return dict(zip(self._classes, (1 - answer, answer) if self._two else answer))

    def _line(self, x):
        parts = ["|a", *[codes.get(x[name], "") for name, codes in self._categories]]
        for name, code, middle, deviation in self._numbers:
            if x[name] is not None:
                parts.append(f"{code}:{(x[name] - middle) / deviation:.4f}")
        for name in self._texts:
            parts += "|t", x[name].lower().translate(_RESERVED)
        return " ".join(parts)
