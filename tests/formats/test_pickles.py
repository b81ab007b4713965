"""Pickles of every release open whole. Each sample is a model and the probabilities it gave."""

import gzip
import io
import pickle
import subprocess
import sys

import pytest

from stream_nb import NaiveBayes, StreamNBError
from stream_nb.formats.stored.migrate.relics import MODULES_GONE
from tests.formats.pickled_models import LEARNED, NAMES, examples, learn, probabilities, untrained
from tests.support import ROOT
from tests.support.models import counts

SAMPLES = sorted((ROOT / "tests/fixtures/pickles").glob("*/*.pickle.gz"))
each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda p: f"{p.parent.name}/{p.name}")


def opened(path):
    return path.name.partition(".")[0], *pickle.loads(gzip.decompress(path.read_bytes()))


def inner(model):
    return getattr(model, "model_", None) or getattr(model, "_last_step", model)


@each_sample
def test_an_old_pickle_scores_as_it_did_and_so_does_its_new_pickle(path):
    name, model, given = opened(path)
    for each in (pickle.loads(pickle.dumps(model)), model):
        assert probabilities(each, name) == [pytest.approx(row, abs=1e-9) for row in given]


@each_sample
def test_an_old_pickle_goes_on_learning_and_unlearning(path):
    name, model, _ = opened(path)
    fresh = learn(untrained(name), name)
    if (path.parent.name, name) == ("1.0", "pipeline"):  # That release took words as numbers.
        fresh = untrained(name)
        inner(fresh)._model.features.add(inner(model)._model.attributes)
        learn(fresh, name)
    assert inner(model)._get_params() == inner(fresh)._get_params()
    for each in (model, fresh):
        learn(each, name, LEARNED, LEARNED + 6)
        if type(each) is NaiveBayes:
            for x, y in examples(name, LEARNED - 3, LEARNED + 1):
                each.unlearn_one(x, y)
    assert counts(inner(model)) == counts(inner(fresh))
    assert inner(model)._model.schema == inner(fresh)._model.schema
    if path.parent.name == "1.2":
        assert inner(model)._model.sample.chosen() == inner(fresh)._model.sample.chosen()


@pytest.mark.slow
def test_old_pickles_open_in_a_process_that_has_imported_nothing():
    code = "import gzip, pickle, sys; print(len([pickle.load(gzip.open(p)) for p in sys.argv[1:]]))"
    printed = subprocess.check_output([sys.executable, "-c", code, *SAMPLES], cwd=ROOT)
    assert int(printed) == len(SAMPLES) > 0


@pytest.mark.parametrize("name", NAMES)
def test_a_new_pickle_names_only_our_public_classes(name):
    named = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            named.update([name] if module.startswith("stream_nb") else [])
            return super().find_class(module, name)

    Noting(io.BytesIO(pickle.dumps(learn(untrained(name), name, 0, 12)))).load()
    assert named - {"NaiveBayesClassifier"} == {"NaiveBayes"}


def test_a_pickle_in_a_newer_format_asks_for_an_upgrade():
    state = NaiveBayes().__getstate__()
    state["model"]["export"]["format"] += 1
    with pytest.raises(StreamNBError, match="Upgrade stream-nb"):
        NaiveBayes().__setstate__(state)


def test_no_stand_in_hides_a_real_module():
    paths = [ROOT / "stream_nb" / name.replace(".", "/") for name in MODULES_GONE]
    files = [file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py")]
    assert [file for file in files if file.exists()] == []
