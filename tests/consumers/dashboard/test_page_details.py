"""The page in real Chromium, over a model in this process and answers that the test shapes."""

import json
import random

import pytest
from playwright.sync_api import expect

from consumers.dashboard.profile import class_profile
from stream_nb.service.settings import Settings
from tests.support.page import live_model, serving

ATTRIBUTES = {"note": "text", "age": "histogram", "kg": "number", "land": "category"}


@pytest.fixture(scope="module")
def live():
    rng = random.Random(1)

    def event(y):
        note = "card stolen" if y == "a" else "card late"
        numbers = {"age": rng.gauss(30 if y == "a" else 50, 5), "kg": rng.gauss(y == "a")}
        return {"y": y, "note": note, "land": f"l{rng.randrange(200)}"} | numbers

    settings = Settings(label="y", attributes=ATTRIBUTES, calibrate=False)
    return live_model(settings, list(map(event, "ab" * 300)))


def test_a_class_is_set_apart_by_words_and_numbers_and_not_by_chance(live):
    with live.store() as store:
        profile = class_profile(store.model.of(None), "a")
    found = profile["attributes"]
    assert profile["units"] == {"note": "words", "age": "events", "kg": "mean", "land": "events"}
    assert found["note"] == [{"value": "stolen", "share": 0.5, "share_elsewhere": 0}]
    assert sum(row["share"] for row in found["age"]) > 0.8
    assert found["kg"][0]["share"] == pytest.approx(1, abs=0.2)
    assert found["land"] == []


@pytest.mark.slow
def test_a_slow_search_ends_under_the_pointer_and_a_late_loss_is_drawn(live, page):
    def row(name):
        fields = {"probabilities": {"a": 1}, "attributes": {"land": None}, "model": {}}
        return {"id": name, "prediction": "a", "time": 0} | fields

    listing = {"predictions": [row("x77")], "matches": 1, "searched": 1, "is_searching": True}

    def with_a_late_loss(route):
        status = route.fetch().json()
        status["quality"]["history"][-1]["log_loss"] = 1.64
        route.fulfill(json=status)

    page.route("**/api/predictions?*", lambda route: route.fulfill(body=json.dumps(listing)))
    page.route("**/api/status?*", with_a_late_loss)
    with serving(live) as port:
        page.goto(f"http://127.0.0.1:{port}")
        rows = page.locator("#feed button")
        expect(rows).to_contain_text("land = blank")
        rows.hover()
        with page.expect_response("**/api/predictions?*id=x7"):
            page.locator("#id-filter").fill("x7")
        listing |= {"predictions": [row("x7"), row("x77")], "is_searching": False}
        expect(rows).to_have_count(2)
        for chosen in (rows.first, rows.last):
            chosen.click()
            expect(page.locator("#feed [aria-current=true]")).to_have_text(chosen.text_content())
        expect(page.get_by_role("img", name="Log loss over time")).to_contain_text("1.8")
        expect(page.locator("#what-if").get_by_label("age")).to_have_attribute(
            "placeholder", "a number"
        )
        page.unroute_all(behavior="ignoreErrors")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["#class-picker", "#model td", "footer a"])
def test_what_is_under_the_pointer_holds_still_below_the_list(live, page, target):
    drift = {"alerts": 0, "last": None}

    def with_drift(route):
        status = route.fetch().json()
        status["quality"]["drift"] = drift
        route.fulfill(json=status)

    page.route("**/api/status?*", with_drift)
    with serving(live) as port:
        page.goto(f"http://127.0.0.1:{port}")
        expect(page.locator("#quality")).to_contain_text("graded")
        (pointed_at := page.locator(target).first).hover()
        top = pointed_at.bounding_box()["y"]
        drift |= {"alerts": 1, "last": {"time": 0, "error_before": 0.1, "error_after": 0.4}}
        expect(page.locator("#quality")).to_contain_text("the error rose")
        assert pointed_at.bounding_box()["y"] == pytest.approx(top, abs=1)
        page.unroute_all(behavior="ignoreErrors")


@pytest.mark.slow
def test_a_field_keeps_its_text_its_focus_and_its_size_through_a_refresh(live, page):
    with serving(live) as port:
        page.goto(f"http://127.0.0.1:{port}")
        (field := page.locator("#what-if textarea")).fill("card")
        field.evaluate("field => field.style.height = '200px'")  # This is what dragging it does.
        for _ in range(2):
            page.wait_for_event("response", lambda response: "api/model" in response.url)
        expect(field).to_have_value("card")
        expect(field).to_be_focused()
        assert field.bounding_box()["height"] == 200
