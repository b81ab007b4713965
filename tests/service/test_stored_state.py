"""The model topic's format, under any compaction."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from consumers.trainer import Trainer
from stream_nb import StreamNBError
from stream_nb.service.model_topic import changelog
from stream_nb.service.settings import Settings
from tests.support.driver import Driver
from tests.support.models import Comparable

SETTINGS = Settings(label="y", attributes={"c": "category"}, calibrate=False)
commits = st.lists(st.tuples(st.integers(0, 1), st.integers(1, 30)), min_size=1, max_size=12)


@pytest.fixture(autouse=True, scope="module")
def frequent_snapshots():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changelog, "_LEAST_BETWEEN_SNAPSHOTS", 0)
        yield


def compacted(log):
    latest = {record.key: record.offset for record in log}
    return [record for record in log if latest[record.key] == record.offset]


@pytest.mark.slow
@given(commits, st.floats(0, 1), st.floats(0, 1))
def test_a_reader_never_sees_a_torn_shard(commits, compacted_before, read_so_far):
    driver, states = Driver(SETTINGS, max_bytes=400), {}
    for turn, (partition, size) in enumerate(commits):
        driver.run(Trainer, [{"c": f"{turn}-{n}", "y": n % 2} for n in range(size)], partition)
        if size % 3 == 0:
            driver.restart()
            driver.idle()
        shard = driver._trainer.store.shards[partition]
        states[partition, shard.offset] = Comparable(shard.counts).copy()

    # The reader starts on a partly compacted log, which is compacted again under it.
    cut = int(compacted_before * len(driver.log))
    log = compacted(driver.log[:cut]) + driver.log[cut:]
    read = log[: 1 + int(read_so_far * len(log))]
    store = driver.store([])
    for record in read + [r for r in compacted(log) if r.offset > read[-1].offset]:
        store.apply(record)
        for partition, shard in store.shards.items():
            assert states[partition, shard.offset] == shard.counts
        assert store.model.counts.events == sum(s.offset for s in store.shards.values())
    assert not store.incomplete
    assert Comparable(store.model.counts) == driver._trainer.store.model.counts


def test_the_compacted_log_follows_the_models_size_not_its_age():
    driver, sizes = Driver(SETTINGS), []
    for turns in (50, 450):
        for _ in range(turns):
            driver.run(Trainer, [{"c": "x", "y": "a"}])
        sizes.append(len(compacted(driver.log)))
    assert sizes[1] <= 2 * sizes[0] < 20


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"value": b'{"counts": 5}'}, "corrupt at offset 1"),
        ({"value": b""}, "corrupt"),
        ({"headers": None}, "did not write"),
        ({"headers": [("stream-nb", b'{"format": 5}')]}, "format 5.*Upgrade"),
    ],
)
def test_damage_is_named(damage, message):
    driver = Driver(SETTINGS)
    driver.run(Trainer, [{"c": "x", "y": "a"}])
    with pytest.raises(StreamNBError, match=message):
        driver.store([driver.log[0], replace(driver.log[1], **damage)])


def test_the_first_schema_wins():
    first, other = Driver(SETTINGS), Driver(Settings(label="y", attributes={"c": "set"}))
    assert first.store(first.log + other.log).origin.model == SETTINGS.model_schema.model_id
    loser = other.store(first.log + other.log)
    assert (loser.origin, loser.trainers) == (None, "stream-nb.model.2.trainer")


@pytest.mark.parametrize("restarts", [False, True])
def test_no_key_keeps_a_value_that_was_retracted(restarts):
    driver = Driver(SETTINGS, max_bytes=2000)
    secrets = [{"c": f"secret-{n}", "y": "a"} for n in range(600)]
    driver.run(Trainer, [{"c": "kept", "y": "a"}])
    for headers in (None, [("stream-nb-retract", b"")]):
        for start in range(0, 600, 50):
            driver.run(Trainer, secrets[start : start + 50], headers=headers)
    assert any(b"secret" in (record.value or b"") for record in compacted(driver.log))
    if restarts:
        driver.restart()
    driver.idle()
    assert not any(b"secret" in (record.value or b"") for record in compacted(driver.log))
    driver.run(Trainer, [{"c": "kept", "y": "a"}])
    store = driver.store(compacted(driver.log))
    assert (store.model.counts.events, store.incomplete) == (2, set())
