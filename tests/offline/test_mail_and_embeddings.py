"""Mail, links and embeddings in the shapes that people have them in."""

import base64
import csv
import hashlib
import random
import tomllib

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from stream_nb import NaiveBayes
from stream_nb.common.errors import BadEvent
from stream_nb.model.attributes import Text, Vector
from stream_nb.sklearn import NaiveBayesClassifier

PICTURE = random.Random(1).randbytes(6000)
NUMBERS = np.random.default_rng(1).normal(size=(40, 16)).astype(np.float32)
SPELLINGS = {
    "scalars": lambda row: str(list(row)),
    "base64": lambda row: base64.b64encode(row).decode(),
    "postgres": lambda row: "{" + ",".join(map(str, row)) + "}",
    "repr": repr,
    "batch": lambda row: str(row[None]),
    "tensor": lambda row: f"tensor({row.tolist()}, device='cuda:0')",
    "tuple": lambda row: str(tuple(row.tolist())),
}


@pytest.mark.parametrize(
    "more",
    [
        f'<img src="data:image/png;base64,{base64.b64encode(PICTURE).decode()}">',
        f"\nContent-Type: image/png\n\n{base64.encodebytes(PICTURE[:5985]).decode()}",
        PICTURE.hex(),
        "<STYLE><!-- p {color: red} --></STYLE><o:p class=x></o:p>",
        "my card is lost " * 1000,
    ],
    ids=["inline", "attached", "hex", "style", "repeats"],
)
def test_what_is_no_message_adds_nothing_to_a_mail(more):
    assert Text().read(f"<p>My card is lost</p> {more}") == ["my", "card", "is", "lost"]


def test_a_text_is_limited_and_its_pairs_stay_apart():
    assert len(Text().read(" ".join(map(str, range(5000))))) == 20
    letters = random.Random(1)
    novel = " ".join("".join(letters.choices("abcdefgh", k=8)) for _ in range(5000))
    words, pairs = Text(ngrams=2).parts([Text(ngrams=2).read(novel)])
    assert (words[0], len(pairs[0])) == (novel.split()[:300], 300)


def test_links_and_addresses_are_words():
    words = Text().read('<a href="http://win.example">Go</a> <ann@mail.example>')
    assert {"win", "go", "ann", "mail"} <= set(words)


def test_a_stored_tokenizer_counts_as_it_did():
    assert Text(tokenizer=2).read("<p>" + "no " * 9) == ["p", *["no"] * 9]


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_each_spelling_of_a_vector_reads_alike(spell):
    assert Vector(16).read(spell(NUMBERS[0])) == Vector(16).read(NUMBERS[0].tolist())


def test_a_batch_of_one_is_a_vector_and_a_cut_one_is_refused():
    model = NaiveBayes()
    model.learn_one({"e": NUMBERS[:1]}, "a")
    assert model._model.attributes["e"] == Vector(16)
    with pytest.raises(BadEvent, match="in place of most numbers"):
        Vector(2000).read(str(np.linspace(-1, 1, 2000)))


def test_init_tells_vectors_links_and_ids_apart(offline, tmp_path):
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow([*SPELLINGS, "cut", "link", "digest", "y"])
        for n, row in enumerate(NUMBERS):
            cut, digest = str(np.tile(row, 99)), hashlib.sha256(row).hexdigest()
            spelled = [spell(row) for spell in SPELLINGS.values()]
            rows.writerow([*spelled, cut, f"https://a.example/{n}", digest, "ab"[n % 2]])
    printed = offline.run("init", "rows.csv", "--label", "y", "--plain").stdout
    config = tomllib.loads(printed)
    vectors = {name: {"kind": "vector", "size": 16} for name in SPELLINGS}
    assert config["attributes"] == vectors | {"link": "text"}
    assert config["id"] == "digest"
    assert "in place of most numbers" in printed


def test_a_label_may_be_named_like_a_class(offline):
    file = offline.write("a.csv", "text,spam\n" + "cheap pills now,spam\nlunch at noon,ham\n" * 3)
    assert "looks like a row" not in offline.run("init", file, "--label", "spam").stderr


@pytest.mark.parametrize("types", ["d\td\n\tclass", "red blue\tdiscrete\nmeta\tclass"])
def test_the_types_in_an_orange_file_are_not_learned(offline, types):
    file = offline.write("a.tab", f"colour\ty\n{types}\n" + "red\tyes\nblue\tno\n" * 9)
    done = offline.run("init", file, "--label", "y")
    assert "Orange" in done.stderr
    assert 'classes = ["no", "yes"]' in done.stdout


def test_a_sparse_matrix_is_a_bag_of_words():
    texts, labels = ["cheap cheap pills", "lunch at noon", "cheap lunch", "pills now"], list("sshs")
    ours, theirs = (
        make_pipeline(CountVectorizer(), last).fit(texts, labels).predict_log_proba(texts)
        for last in (NaiveBayesClassifier(calibrate=False), MultinomialNB())
    )
    assert ours == pytest.approx(theirs)
    calibrated = make_pipeline(CountVectorizer(), NaiveBayesClassifier()).fit(texts, labels)
    assert calibrated.predict(["pills", ""]).tolist() == ["s", "s"]
    with pytest.raises(ValueError, match="Use CountVectorizer"):
        make_pipeline(TfidfVectorizer(), NaiveBayesClassifier()).fit(texts, labels)
