import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import NaiveBayes
from stream_nb.model.attributes import Text

SECOND = Text(tokenizer=2)


@pytest.mark.parametrize(
    ("learned", "scored"),
    [
        *(
            ("lottery", f"lot{hidden}tery")
            for hidden in "\u200b\u00ad\u2060\u200c\u200d\ufeff\u034f"
        ),
        ("iyi ışık", "İyi IŞIK"),
        ("iyi", "İYİ"),
        ("東京", "東\u200b京"),
        ("❤ 👍", "❤\ufe0f 👍🏽"),
        ("👩\u200d🚀", "👩🏿\u200d🚀"),
        ("see http x y at 12 30 note a", "see http://x/y at 12:30, note:(a)"),
    ],
)
def test_these_are_the_same_words(learned, scored):
    assert SECOND.read(scored) == SECOND.read(learned)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (":)", ":("),
        ("great:-)", "great:'("),
        ("C++", "C#"),
        ("C", "C#"),
        ("A+", "A"),
        ("🇧🇷", "🇦🇷"),
        ("🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", "🏴"),
        ("👩\u200d🚀", "👩 🚀"),
        ("می\u200cخواهم", "میخواهم"),
        ("क्\u200dष", "क्ष"),
    ],
)
def test_these_are_told_apart(one, other):
    model = NaiveBayes({"t": {"kind": "text", "tokenizer": 2}}, calibrate=False)
    model.learn_one({"t": one}, "one")
    model.learn_one({"t": other}, "other")
    assert model.predict_proba_one({"t": one})["one"] > 0.5


def test_the_first_tokenizer_stays_as_it_was():
    assert Text(tokenizer=1).read("lot\u200btery C++ :) IŞIK") == ["lot", "tery", "c", "işik"]


@given(st.text("aC+#:;-)(dP/3<$' 1", max_size=12))
def test_the_quick_rule_for_ascii_is_the_general_one(text):
    assert SECOND.splitter.words(text + " é")[:-1] == SECOND.splitter.words(text)


def test_words_are_located_in_the_text_as_it_was_written():
    text = "Win the lot\u00adtery :D"
    found = [(word, text[start:end]) for word, start, end in SECOND.splitter.locate(text)]
    assert found[2:] == [("lottery", "lot\u00adtery"), (":d", ":D")]
