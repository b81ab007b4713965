import pickle

import pandas as pd
import pytest
from river.feature_extraction import TFIDF, BagOfWords
from river.imblearn import RandomOverSampler
from river.naive_bayes import MultinomialNB

from stream_nb import BadEvent, NaiveBayes
from tests.support.models import counts, trained

TEXTS = ["cheap pills cheap", "cheap watches", "lunch today", "see you at lunch", "", "Words"] * 5
LABELS = ["spam", "spam", "ham", "ham", "ham", "ham"] * 5
QUERIES = ["cheap", "cheap cheap lunch", "never seen", "cheap pills unseen", "words", ""]


def taught(pipeline):
    for text, label in zip(TEXTS, LABELS):
        pipeline.learn_one(text, label)
    return pipeline


@pytest.mark.parametrize("alpha", [0.1, 1])
@pytest.mark.parametrize("options", [{}, {"ngram_range": (1, 2), "lowercase": False}])
def test_equals_rivers_multinomial(alpha, options):
    river = taught(BagOfWords(**options) | MultinomialNB(alpha))
    one = taught(BagOfWords(**options) | NaiveBayes(alpha=alpha, calibrate=False))
    many = one.clone()
    many.learn_many(pd.Series(TEXTS), pd.Series(LABELS))
    assert counts(many[-1]) == counts(one[-1])
    table = many.predict_proba_many(pd.Series(QUERIES, index=QUERIES))
    for query in QUERIES:
        expected = pytest.approx(river.predict_proba_one(query), abs=1e-12)
        assert one.predict_proba_one(query) == expected
        assert table.loc[query].to_dict() == expected
    assert many.predict_many(pd.Series(QUERIES)).tolist() == list(map(river.predict_one, QUERIES))


@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"alpha": 0, "model": "aode"}])
def test_it_saves_loads_merges_unlearns_and_explains(options, tmp_path):
    options = {"calibrate": False} | options
    pipeline = taught(BagOfWords() | NaiveBayes(**options))
    model, x = pipeline[-1], pipeline.transform_one("cheap cheap novel")
    model.save(tmp_path / "m.json")
    copies = NaiveBayes.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))
    for copy in (*copies, NaiveBayes(**options).merge(model)):
        why = copy.explain(x)
        assert why.probabilities == pytest.approx(model.predict_proba_one(x), abs=1e-6)
        assert (why.prediction, list(why.evidence)) == ("spam", ["words"])
        copy.learn_one(x, "ham")
        assert counts(copy) != counts(model)
        copy.unlearn_one(x, "ham")
        assert counts(copy) == counts(model)


def test_only_word_counts_make_a_bag():
    def kinds(model):
        return {attribute.kind for attribute in model._model.attributes.values()}

    assert kinds(trained([({"age": 30, "kids": 2}, "a")])) == {"number"}
    union = BagOfWords() + BagOfWords(ngram_range=(2, 2))
    assert kinds(taught(union | NaiveBayes())[-1]) == {"bag"}


def test_a_declared_bag_takes_the_other_fields_of_a_dense_frame():
    attributes = {"words": "bag", "plan": "category"}
    X = pd.DataFrame({"plan": ["a", "b"], "cheap": [2, 0], "lunch": [None, 1]})
    model = NaiveBayes(attributes)
    model.learn_many(X, ["spam", "ham"])
    events = [{"plan": "a", "cheap": 2}, {"plan": "b", "lunch": 1}]
    assert counts(model) == counts(trained(zip(events, ["spam", "ham"]), attributes=attributes))
    for count in (-1, 0.5, "x", float("inf"), 10**9):
        with pytest.raises(BadEvent, match="row 1: words: "):
            model.learn_many(pd.DataFrame({"cheap": [1, count]}), ["spam", "ham"])
    assert model.class_counts == {"spam": 1, "ham": 1}


def test_a_wrapper_after_bag_of_words_still_gets_a_bag():
    wrapper = RandomOverSampler(NaiveBayes(calibrate=False), {"spam": 0.5, "ham": 0.5}, 1)
    pipeline = taught(BagOfWords() | wrapper)
    assert pipeline.predict_proba_one("cheap pills")["spam"] > 0.9


def test_words_that_would_be_misread_are_refused_with_the_cure():
    with pytest.raises(BadEvent, match="BagOfWords directly before"):
        taught(TFIDF() | NaiveBayes())


@pytest.mark.parametrize(
    "options", [{}, {"model": "aode", "calibrate": True, "half_life": 9}, {"tenant": "desk"}]
)
@pytest.mark.parametrize("first", [0, 3])
def test_an_undeclared_field_of_sentences_is_text_however_short_the_first_ones_are(options, first):
    options = {"calibrate": False} | options
    events = [{"note": text, "desk": n % 2, "plan": "ab"[n % 2]} for n, text in enumerate(TEXTS)]
    examples = list(zip(events, LABELS))[first:]
    declared = trained(examples, attributes={"note": {"kind": "text", "tokenizer": 3}}, **options)
    by_frames = NaiveBayes(**options)
    for part in (examples[:2], examples[2:]):
        by_frames.learn_many(pd.DataFrame([x for x, _ in part]), [y for _, y in part])
    by_rows, asked = trained(examples, **options), {"note": "cheap lunch", "desk": 1, "plan": "a"}
    assert counts(by_rows) == counts(by_frames) == counts(declared)
    assert by_rows.predict_proba_one(asked) == pytest.approx(declared.predict_proba_one(asked))
    by_rows.unlearn_one(*examples[0], t=1)
    assert sum(by_rows.class_counts.values()) == len(examples) - 1
