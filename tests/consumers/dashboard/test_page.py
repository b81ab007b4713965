"""The page in real Chromium, against a real broker."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import require
from tests.support.web import Server

MARKUP = "<img src=x onerror=alert(1)>"
SCHEMA = """
label = "y"
[attributes]
colour = "category"
size = "number"
notes = "text"
"""
LABELLED = [
    {"colour": colour, "size": size, "notes": notes, "y": y}
    for colour, size, notes, y in [
        ("red", 1, "cheap", "constructor"),
        ("red", 2, "cheap and small", "constructor"),
        (MARKUP, 8, "dear", MARKUP),
        (MARKUP, 9, "dear and large", MARKUP),
    ]
]


@pytest.fixture
def page():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    program = require(next(found, None), "Chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=program).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1") or faults.append(r.url))
        yield page
        assert not faults


def test_watching_explaining_and_asking(project, page):
    project.configure(SCHEMA)
    project.env["STREAM_NB_DASHBOARD__TOKEN"] = "sesame"
    server = Server(project, "dashboard", "--port")
    project.start("trainer")
    project.start("scorer")
    page.goto(server.ready().url)
    page.get_by_label("Token").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#model")).to_contain_text("No model yet")
    expect(page.locator("#feed-note")).to_contain_text("No predictions yet")

    project.send("labeled", LABELLED)
    expect(page.locator("#model")).to_contain_text("most telling words")
    expect(page.locator("#quality")).to_contain_text("graded 3 events")
    project.send("unlabeled", [{"id": MARKUP, "colour": MARKUP}, {"id": 2**63 - 1, "size": 1}])
    project.send("unlabeled", [MARKUP.encode()])
    rows = page.locator("#feed button")
    expect(rows).to_have_count(2)
    rows.filter(has_text=MARKUP).click()
    expect(page.locator("#why .bars")).to_contain_text(f"colour = {MARKUP}")
    expect(page.locator("#why")).not_to_contain_text("newer model")
    for part in ("#feed", "#model", "#quality", "#letters"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)

    page.locator("#class-filter").select_option("constructor")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("9223372036854775807")
    project.send("labeled", LABELLED)
    expect(page.locator("#quality")).to_contain_text("graded 7 events")
    page.locator("#feed").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#why")).to_contain_text("newer model")

    page.locator("#what-if").get_by_label("notes").fill("so dear")
    page.get_by_role("button", name="Score").click()
    expect(page.locator("#what-if-answer .verdict")).to_contain_text(MARKUP)
    assert len(project.predictions()) == 2

    page.get_by_role("button", name="Pause").click()
    server.service.process.kill()
    expect(page.locator("#connection")).to_have_text("Disconnected")
    project.send("unlabeled", [{"id": "later", "colour": "red"}])
    project.predictions(at_least=3)
    server.start()
    expect(page.locator("#connection")).to_have_text("Live")
    assert rows.count() == 1
    page.get_by_role("button", name="Resume").click()
    expect(rows).to_have_count(2)
    page.locator("#id-filter").fill("late")
    expect(rows).to_have_count(1)

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_served_quality_and_drift_are_shown(colours, page):
    page.goto(Server(colours, "dashboard", "--port").ready().url)
    steady = [{"colour": colour, "y": colour} for colour in "AB" * 200]
    flipped = [{"colour": "A", "y": "B"}, {"colour": "B", "y": "A"}] * 100
    colours.train(steady + flipped, partition=0)
    expect(page.locator("#drift")).to_contain_text("the error rose")
    colours.score([{"id": number, "colour": "A"} for number in range(4)])
    colours.send("labels", [{"id": 1, "y": "A"}])
    colours.run("joiner", "--until-idle")
    expect(page.locator("#tiles")).to_contain_text("Served accuracy100.0%")
    expect(page.locator("#tiles")).to_contain_text("Got a label25.0%")
    assert "Drift alerts" in colours.run("status").stdout
