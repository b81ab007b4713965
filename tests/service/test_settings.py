import pytest

from stream_nb import StreamNBError
from stream_nb.model.schema import Schema
from stream_nb.service.configuration import load_settings
from tests.support.project import PASSENGER_SCHEMA


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "c.toml").write_text(text)
        return load_settings(tmp_path / "c.toml", **flags)

    return load


def test_flags_beat_variables_which_beat_the_file(load, monkeypatch):
    text = f'name = "file"\nalpha = 2{PASSENGER_SCHEMA}[kafka]\npartitions = 7'
    assert load(text).name == "file"
    monkeypatch.setenv("STREAM_NB_NAME", "variable")
    monkeypatch.setenv("STREAM_NB_KAFKA__BOOTSTRAP_SERVERS", "variable:1")
    assert (load(text).name, load(text).kafka.bootstrap_servers) == ("variable", "variable:1")
    settings = load(text, name="flag", bootstrap_servers="flag:1", alpha=0)
    assert (settings.name, settings.scoring.alpha, settings.kafka.partitions) == ("flag", 0, 7)
    assert settings.kafka.bootstrap_servers == "flag:1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"alhpa = 1{PASSENGER_SCHEMA}", "alhpa: unknown key"),
        (f"{PASSENGER_SCHEMA}[kafka]\nserver = 1", "kafka.server: unknown key"),
        (f'{PASSENGER_SCHEMA}fare = "float"', "attributes.fare: the kind must be one of"),
        (f'{PASSENGER_SCHEMA}x = {{ kind = "text", bins = [1] }}', "attributes.x.bins: unknown"),
        (f'{PASSENGER_SCHEMA}x = {{ kind = "number", bins = [2, 1] }}', "increasing order"),
        (f'{PASSENGER_SCHEMA}survived = "category"', "cannot be an attribute"),
        (f"alpha = -1{PASSENGER_SCHEMA}", "alpha"),
        (f'classes = ["a", "A"]{PASSENGER_SCHEMA}', "classes must differ"),
        (f"threshold = 0.2{PASSENGER_SCHEMA}", "needs `positive`"),
        (f'name = "a b"{PASSENGER_SCHEMA}', "name"),
        (f'label_delay = "14d"{PASSENGER_SCHEMA}[joiner]\nwindow = "7d"', "shorter than label_d"),
        ('label = "y"', "at least one attribute"),
        ("label = ", "not valid TOML"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(StreamNBError, match=message):
        load(text)


def test_the_id_follows_only_what_shapes_counts(load):
    plain = load(PASSENGER_SCHEMA).model_schema.model_id
    assert plain == "f62d1327"
    assert (
        load(f'alpha = 3\nid = "x"{PASSENGER_SCHEMA}[limits]\nclasses = 1000').model_schema.model_id
        == plain
    )
    reordered = dict.fromkeys(["sex", "age", "class"], {"kind": "category"})  # noqa: RUF024
    assert Schema(label="survived", attributes=reordered).model_id == plain
    assert load(f"{PASSENGER_SCHEMA}[limits]\nclasses = 5").model_schema.model_id != plain


@pytest.mark.parametrize(
    ("keys", "days"),
    [
        ('label_delay = "3h"', 7),
        ('label_delay = "14d"', 28),
        ('time = "at"\nlabel_delay = 864000', 20),
        ("label_delay = 864000", 7),  # It counts events.
        ('time = "@row"\nhalf_life = 100\nlabel_delay = 864000', 7),
    ],
)
def test_the_default_window_follows_a_delay_that_is_a_time(load, keys, days):
    assert load(keys + PASSENGER_SCHEMA).joiner.window == days * 86_400
