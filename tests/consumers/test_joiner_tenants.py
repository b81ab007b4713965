"""Tenants in the joiner: their own ids and figures, and erasing one. The window is 10 s."""

import json
from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from stream_nb.common.errors import BadEvent
from stream_nb.operations.erase import new_erasure
from stream_nb.service.erasure.rules import LetIn, digest_of
from stream_nb.service.joining import matching
from stream_nb.service.sending import Preparer
from stream_nb.service.settings import Settings
from tests.consumers import test_joiner
from tests.consumers.test_joiner import PREDICTION, checkpoints
from tests.support.joiner_driver import JoinerDriver

RETRACT = [("stream-nb-retract", None)]


def start(**joiner):
    joiner = {"window": "10s", **joiner}
    attributes = {"colour": "category"}
    return JoinerDriver(Settings(label="y", tenant="firm", attributes=attributes, joiner=joiner))


def predict(driver, tenant, name, time=1000):
    """Each tenant has a value and classes that begin with its name."""
    served = {"id": name, "tenant": tenant, "time": time, "attributes": {"colour": f"{tenant}-red"}}
    probabilities = {f"{tenant}-a": 0.8, f"{tenant}-b": 0.2}
    guess = {"prediction": f"{tenant}-a", "probabilities": probabilities}
    driver.send("predictions", PREDICTION | served | guess, time)


def label(driver, tenant, name, y, time=2000):
    driver.send("labels", {"firm": tenant, "id": name, "y": f"{tenant}-{y}"}, time, partition=1)


def erase(driver, tenant):
    driver.erasures.append(new_erasure(driver.settings, tenant, None))


def let_in(driver, time):
    driver.erasures.append(replace(driver.erasures[-1], let_in=LetIn(time, [])))


def learned(driver, tenant):
    """The tenant's labels in order, as id:label. A retraction has a minus sign."""
    found = []
    for record in driver.records("labeled"):
        event, sign = json.loads(record.value), "-" if record.header("stream-nb-retract") else ""
        if event["firm"] == tenant:
            assert event["colour"] == f"{tenant}-red"
            found.append(f"{sign}{event['id']}:{event['y'].removeprefix(f'{tenant}-')}")
    return found


def current(driver):
    """All that compaction would leave of the state and the progress."""
    records = driver.records("joiner_state") + driver.records("joiner_progress")
    latest = {(r.topic, r.partition, r.key): r.key + (r.value or b"") for r in records}
    return b"\n".join(latest.values())


def has_erased(driver):
    return all(checkpoint.erasures for checkpoint in checkpoints(driver).of("joiner_queue"))


def test_two_tenants_with_one_id_keep_their_own_labels_corrections_and_withdrawals():
    driver = start()
    label(driver, "zeta", 1001, "b")
    driver.run()
    for tenant in ("acme", "zeta", "idle"):
        predict(driver, tenant, 1001)
    label(driver, "acme", "1001", "b")
    driver.run()
    driver.restart()
    label(driver, "acme", 1001, "a", time=3000)
    driver.send("labels", {"firm": "zeta", "id": 1001}, 3000, headers=RETRACT)
    label(driver, "other", 1001, "a")
    driver.run(watermark=20_000)
    assert learned(driver, "acme") == ["1001:b", "-1001:b", "1001:a"]
    assert learned(driver, "zeta") == ["1001:b", "-1001:b"]
    assert learned(driver, "idle") == learned(driver, "other") == []
    assert [error.reason for _, error in driver.rejected] == ["unmatched"]
    assert checkpoints(driver).served_by_tenant() == {
        "acme": pytest.approx((1, 1, -log(0.8), 1, 0))
    }


def test_a_label_or_a_prediction_without_a_tenant_is_a_dead_letter():
    driver = start()
    test_joiner.predict(driver, "e1")
    test_joiner.label(driver, "e1", "a")
    driver.run()
    assert [error.reason for _, error in driver.rejected] == ["no-tenant"] * 2


def test_a_label_is_sent_with_its_tenant_or_not_at_all():
    prepare = Preparer(start().settings, "labels", 1000).prepare
    sent = prepare({"firm": 7, "id": 1, "y": "a", "colour": "red"})
    assert json.loads(sent.value) == {"firm": 7, "id": 1, "y": "a"}
    with pytest.raises(BadEvent, match="no tenant in 'firm'"):
        prepare({"id": 1, "y": "a"})


def with_firm(event):
    return event | {"firm": event["email"].partition("@")[2]}


def test_a_transform_may_give_a_label_its_tenant():
    transform = {"transform": f"{__name__}:with_firm"}
    schema = {"label": "y", "tenant": "firm", "attributes": {"colour": "category"}}
    driver = JoinerDriver(Settings(**schema, input=transform))
    predict(driver, "acme", 1)
    driver.send("labels", {"email": "jo@acme", "id": 1, "y": "acme-b"}, 2000)
    driver.send("labels", {"email": "jo@acme", "id": 1}, 3000, headers=RETRACT)
    driver.run()
    assert learned(driver, "acme") == ["1:b", "-1:b"]


def test_each_tenant_is_graded_against_its_own_majority_and_a_commit_writes_only_its_tenants():
    driver = start()
    for name, y in enumerate("abbb"):
        for tenant in ("acme", "zeta"):
            predict(driver, tenant, name)
            label(driver, tenant, name, y if tenant == "acme" else "a")
    predict(driver, "zeta", 9)
    driver.run()
    driver.restart()
    before = len(driver.records("joiner_progress"))
    label(driver, "zeta", 9, "a")
    driver.run()
    (written,) = [r for r in driver.records("joiner_progress")[before:] if b"tenant/" in r.key]
    assert written.key.endswith(digest_of("zeta").encode())
    assert checkpoints(driver).served_by_tenant() == {
        "acme": pytest.approx((4, 1, -log(0.8 * 0.2**3), 3, -log(0.25 * 0.75**3))),
        "zeta": pytest.approx((5, 5, -log(0.8**5), 5, 0)),
    }
    assert checkpoints(driver).served().report()["graded"] == 9


def test_an_erased_tenant_leaves_nothing_and_is_skipped_until_it_is_let_in():
    driver = start(default_label="none", learn="at-close")
    for tenant in ("acme", "zeta"):
        for name in range(6):
            predict(driver, tenant, name)
            label(driver, tenant, name + 3, "b")
    driver.run()
    assert b"acme" in current(driver)
    assert not has_erased(driver)
    erase(driver, "acme")
    driver.run()
    assert has_erased(driver)
    assert driver.joiner.readings()["waiting"] == 9
    for matcher in driver.joiner._matchers.values():
        assert b"acme" not in matcher.store._db.serialize()

    driver.restart()
    predict(driver, "acme", 20)
    label(driver, "acme", 0, "b")
    driver.run(watermark=20_000)
    assert b"acme" not in current(driver)
    assert (len(learned(driver, "acme")), len(learned(driver, "zeta"))) == (0, 6)
    assert [json.loads(record.value)["firm"] for record, _ in driver.rejected] == ["zeta"] * 3
    served = checkpoints(driver).served()
    assert (served.report()["shut_out"], served.only_graded) == (2, 3)

    let_in(driver, 25_000)
    driver.run()
    driver.restart()
    predict(driver, "acme", 0, time=30_000)
    label(driver, "acme", 0, "a", time=30_000)
    driver.run(watermark=50_000)
    assert learned(driver, "acme") == ["0:a"]
    assert checkpoints(driver).served_by_tenant()["acme"][:2] == (1, 1)


@given(st.lists(st.sampled_from(["step", "restart", "crash"]), max_size=12), st.booleans())
def test_a_large_erasure_goes_on_through_crashes_and_spares_what_came_after(moves, comes_back):
    driver = start(default_label="none")
    for name in range(12):
        predict(driver, "acme", name)
    driver.run()
    erase(driver, "acme")
    if comes_back:
        let_in(driver, 2500)
        predict(driver, "acme", 0, time=3000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_MOST_TOMBSTONES", 2)
        for move in moves:
            driver.step(commit=move != "crash")
            assert has_erased(driver) <= (current(driver).count(b"acme-red") <= comes_back)
            if move != "step":
                driver.restart()
        driver.run()
    assert has_erased(driver)
    assert current(driver).count(b"acme-red") == comes_back
    driver.restart()
    driver.run(watermark=20_000)
    assert learned(driver, "acme") == ["0:none"] * comes_back


def test_a_marker_that_an_earlier_release_left_in_the_queue_is_passed_over():
    driver = start()
    marker = {"type": "marker", "format": 3, "marker": {"digest": "d"}, "source": 0}
    driver.send("joiner_queue", marker, 1000)
    driver.run()
    assert not driver.rejected and not driver.records("joiner_state")
