import json

import msgspec
import pytest

from stream_nb.formats.stored.counts import StoredCounts, restore_counts, store_counts
from stream_nb.model.listing import new_counts
from stream_nb.model.model import Model
from stream_nb.service.configuration import load_settings
from tests.support.models import as_batch
from tests.support.project import MODEL_F


@pytest.fixture
def served(colours):
    """Predictions from two versions of a model, and a dead letter."""
    for _ in range(2):
        colours.train(MODEL_F, partition=0)
        colours.score([{"colour": "red", "id": 1}, b"bad", {"colour": "blue"}], partition=0)
    return colours


def test_a_sound_system_passes_and_each_forgery_is_named(served):
    report = served.run("verify").stdout
    assert "8 labelled events counted\n4 predictions recomputed\n6 scored events traced" in report
    status = served.json("status")
    assert status["dead_letters"]["reasons"] == {"not-json": 2}
    assert status["consumers"]["scorer"] == {
        "group": served.topic("scorer"),
        "members": 0,
        "read": 6,
        "lag": 0,
    }

    # Offsets 6 and 7 are passed over, and 7 gets a made-up prediction.
    served.send("unlabeled", [{"colour": "red", "id": 1}] * 2, partition=0)
    assert served.json("status")["consumers"]["scorer"]["lag"] == 2
    served.kafka.commit(served.topic("scorer"), served.topic("unlabeled"), 0, 8)
    first = served.predictions()[0]
    wrong = {"source": {"partition": 0, "offset": 7}, "probabilities": {"A": 0.85, "B": 0.15}}
    served.send("predictions", [first, first | wrong], partition=0)

    served.send("labeled", MODEL_F[:1], partition=0)
    snapshot = served.kafka.read(served.topic("model"))[-1]
    state, header = json.loads(snapshot.value()), snapshot.headers()[0][1]
    counts = restore_counts(msgspec.convert(state["counts"], StoredCounts), new_counts())
    schema = load_settings(served.folder / "stream-nb.toml").model_schema
    Model(schema, counts).learner.learn(as_batch(schema, [({"colour": "red"}, "A")] * 10))
    state["counts"] = msgspec.to_builtins(store_counts(counts))
    headers = [("stream-nb", header.replace(b'"end":8', b'"end":9'))]
    served.send("model", [state], key=snapshot.key(), headers=headers)

    report = served.run("verify", status=1).stdout
    for finding in (
        "wrong count: in input partition 0, the count of class 'A' is 16 in the model and 7 in",
        "partition 0 offset 0 has more than one outcome",
        "partition 0 offset 6 has no prediction and no dead letter",
        "wrong probability: the prediction for partition 0 offset 7",
    ):
        assert finding in report


@pytest.mark.slow
def test_retention_is_said_plainly(served):
    served.kafka.trim(served.topic("predictions"), 0, 3)
    assert "Not checked: Retention removed records" in served.run("verify").stdout
    served.kafka.trim(served.topic("labeled"), 0, 2)
    assert "now begins at the offsets 2" in served.run("verify").stdout
