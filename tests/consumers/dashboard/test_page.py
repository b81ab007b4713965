"""The page in real Chromium, against a real broker."""

import re
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.support import eventually
from tests.support.project import MODEL_F
from tests.support.web import Server

MARKUP = "<img src=x onerror=alert(1)>"
SCHEMA = """
label = "y"
calibrate = false
[attributes]
colour = "category"
size = "number"
notes = "text"
"""
CATEGORIES = "\n".join(f'{name} = "category"' for name in "pqrst")
LABELLED = [
    {"colour": colour, "size": size, "notes": notes, "y": y}
    for colour, size, notes, y in [
        ("red", 1, "cheap", "constructor"),
        ("red", 2, "cheap and small", "constructor"),
        (MARKUP, 8, "dear", MARKUP),
        (MARKUP, 9, "dear and large", MARKUP),
    ]
]


@pytest.mark.slow
def test_watching_explaining_and_asking(project, page):
    project.configure(SCHEMA)
    project.env["STREAM_NB_DASHBOARD__TOKEN"] = "sesame"
    server = Server(project, "dashboard", "--port")
    page.goto(server.ready().url)
    page.get_by_label("Token").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#model")).to_contain_text("No model yet")
    expect(page.locator("#feed-note")).to_contain_text("No predictions yet")
    health, answer = page.locator("#health"), page.locator("#what-if-answer")
    expect(health).to_be_in_viewport()
    page.get_by_role("button", name="Score").click()
    expect(answer.locator("code").first).to_have_text("stream-nb replay FILE")
    expect(health).to_contain_text("stream-nb trainer")
    project.start("trainer")
    expect(health).to_contain_text("Next: send labelled events")

    project.send("labeled", LABELLED)
    expect(health).to_contain_text("Next: start a scorer")
    expect(answer).to_be_empty()
    project.start("scorer")
    expect(health).to_contain_text("stream-nb replay FILE --unlabeled")
    expect(page.locator("#model")).to_contain_text("most telling words")
    expect(page.locator("#quality")).to_contain_text("graded 3 events")
    project.send("unlabeled", [{"id": MARKUP, "colour": MARKUP}, {"id": 2**63 - 1, "size": 1}])
    project.send("unlabeled", [MARKUP.encode()])
    rows = page.locator("#feed button")
    expect(rows).to_have_count(2)
    rows.filter(has_text=MARKUP).click()
    expect(page.locator("#why .main-terms")).to_contain_text(f"colour = {MARKUP}")
    expect(page.locator("#why")).not_to_contain_text("Today")
    for part in ("#feed", "#model", "#quality", "#letters"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)

    page.locator("#class-filter").select_option("constructor")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("9223372036854775807")
    page.locator("#id-filter").fill(MARKUP)
    expect(page.locator("#feed-note")).to_contain_text("The class filter hides the id")
    page.locator("#id-filter").fill("")
    expect(rows).to_have_count(1)
    project.send("labeled", LABELLED)
    expect(page.locator("#quality")).to_contain_text("graded 7 events")
    page.locator("#feed").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#why")).to_contain_text("Today's model, after 8 events")

    page.locator("#what-if").get_by_label("notes").fill("so dear")
    page.get_by_role("button", name="Score").click()
    expect(page.locator("#what-if-answer .verdict")).to_contain_text(MARKUP)
    expect(answer.locator("blockquote")).to_have_text("so dear")
    expect(answer.locator("mark")).to_have_text("dear")
    assert len(project.predictions()) == 2
    for name, typed, said in [
        ("colour", "mauve", "'mauve' was never seen, so it is skipped. Known: "),
        *(("size", typed, f"'{typed}'") for typed in ("12,5", "2k", "1e999")),
    ]:
        (field := page.locator("#what-if").get_by_label(name)).fill(typed)
        field.press("Enter")
        expect(field).to_have_accessible_description(re.compile(re.escape(said)))
        expect(answer.locator(".verdict")).to_have_count(int(typed in ("mauve", "1e999")))

    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#feed-note")).to_contain_text("Paused. 1 of these 2 match.")
    server.service.process.kill()
    expect(health).to_contain_text("Disconnected")
    project.send("unlabeled", [{"id": "later", "colour": "red"}])
    project.predictions(at_least=3)
    server.start()
    expect(page.locator("#verdict")).to_have_text("New dead letters")
    assert rows.count() == 1
    page.locator("#id-filter").fill("late")
    expect(page.locator("#feed-note")).to_contain_text("Paused. None of these 2 matches.")
    page.locator("#id-filter").fill("")
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="Resume").click()
    expect(rows).to_have_count(2)
    page.locator("#id-filter").fill("late")
    expect(rows).to_have_count(1)

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for control in page.locator("main :is(input, select, button):visible").all():
        assert control.bounding_box()["height"] >= 44


@pytest.mark.slow
def test_nothing_moves_unless_the_user_moves_it(colours, page):
    colours.train(MODEL_F)
    colours.start("trainer")
    colours.start("scorer")
    names, rows = count(), page.locator("#feed button")

    def send():
        """Sends events, and waits until the server has them and the page has asked twice."""
        ids = [f"{next(names):036}" for _ in range(20)]
        colours.send(
            "unlabeled",
            [{"id": n, "colour": ("red", "blue")[int(n) % 2]} for n in ids],
            partition=0,
        )
        eventually(lambda: ids[-1] in server.request("/api/predictions").text)
        for _ in range(2):
            page.wait_for_event("response", lambda response: "api/model" in response.url)
        return ids[-1]

    def place():
        return page.evaluate("[scrollY, document.documentElement.scrollHeight]")

    server = Server(colours, "dashboard", "--port").ready()
    page.goto(server.url)
    expect(rows.first).to_contain_text(send())
    assert rows.first.locator("span").first.evaluate("id => id.scrollWidth <= id.clientWidth")
    page.evaluate("scrollTo(0, document.getElementById('feed').offsetTop + 60)")
    above = "document.getElementById('feed').getBoundingClientRect().top"
    top = page.evaluate(above)
    expect(rows.first).to_contain_text(latest := send())
    assert page.evaluate(above) == pytest.approx(top, abs=1)

    rows.nth(5).hover()
    send()
    expect(rows.first).to_contain_text(latest)
    before = place()
    rows.nth(5).click()
    expect(page.locator("#why .sentence")).to_be_in_viewport()
    assert place() == before

    page.set_viewport_size({"width": 360, "height": 640})
    rows.nth(2).click()
    expect(page.locator("#why .main-terms")).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_served_quality_and_drift_are_shown(colours, page):
    page.goto(Server(colours, "dashboard", "--port").ready().url)
    steady = [{"colour": colour, "y": colour} for colour in "AB" * 200]
    flipped = [{"colour": "A", "y": "B"}, {"colour": "B", "y": "A"}] * 100
    colours.train(steady + flipped, partition=0)
    expect(page.locator("#quality")).to_contain_text("the error rose")
    expect(page.locator("#verdict")).to_contain_text("Drift in the labels")
    colours.score([{"id": number, "colour": "A"} for number in range(200)])
    expect(page.locator("#input-drift")).to_contain_text("'a' went from 50.0% to 100.0%")
    colours.send("labels", [{"id": n, "y": y} for n, y in enumerate("ABBB")])
    expect(page.locator("#verdict")).to_contain_text("No joiner is running")
    colours.run("joiner", "--until-idle")
    expect(page.locator("#tiles")).to_contain_text(
        "Recent served accuracy–4 labels so far; it takes 50"
    )
    colours.send("labels", [{"id": n, "y": y} for n, y in enumerate("ABBB" * 25)])
    colours.send("labels", [{"id": f"x{n}", "y": "A"} for n in range(60)])
    colours.run("joiner", "--until-idle")
    served = "Recent served accuracy25.0%commonest label 75.0%on 100 labelsWorse than the majority"
    for text in (served, "Got a label50.0%", "Unmatched labels60"):
        expect(page.locator("#tiles")).to_contain_text(text)
    for text in ("Served predictions are worse than the majority", "Labels match no prediction"):
        expect(page.locator("#verdict")).to_contain_text(text)
    page.locator("#verdict").get_by_role("link", name="Input drift").click()
    expect(page.locator("#input-drift")).to_be_in_viewport()
    expect(page.locator("#tiles")).not_to_contain_text("Abstained")
    status = colours.run("status").stdout
    assert "Drift alerts" in status
    assert "Worse than the majority class: lifetime accuracy and log loss" in status


@pytest.mark.parametrize("top", [1, 2])
@pytest.mark.slow
def test_calibrated_cut_and_abstaining_predictions_are_shown(project, page, top):
    project.configure(f"""
        label = "y"
        model = "aode"
        calibrate = true
        abstain_below = 0.7
        scorer = {{ top = {top}, keep = ["trace"], explain = true, min_events = 0 }}
        [attributes]
        amount = "histogram"
        tags = "set"
        at = "time"
        {CATEGORIES}
    """)

    def event(n):
        telling = {"amount": 10 ** (n % 3) + n / 99, "tags": [f"tag{n % 3}", MARKUP], "p": n % 3}
        return telling | {"at": 5000 * n} | {name: n % k for name, k in zip("qrst", (2, 4, 5, 7))}

    project.score([{"id": "early", "p": 1}])
    project.train([event(n) | {"y": "ABC"[n % 3]} for n in range(300)])
    project.score([event(1) | {"id": "sure", "trace": {"id": 7}}, {"id": "unsure", "q": 1}])
    project.run("joiner", "--until-idle")
    page.goto(Server(project, "dashboard", "--port").ready().url)
    expect(page.locator("#tiles")).to_contain_text("Abstained33.3%")
    rows, why = page.locator("#feed button"), page.locator("#why")
    expect(rows.filter(has_text="early")).to_contain_text("no model")
    rows.filter(has_text="abstained").click()
    for text in ("abstained unsure", "An answer needs 70.0%", "q = 1"):
        expect(why).to_contain_text(text)

    rows.filter(has_text=f"tags = [tag1, {MARKUP}]").click()
    for text in ("p = 1weight ", " × ", "other terms", "is calibrated", 'trace = {"id":7}'):
        expect(why).to_contain_text(text)
    assert why.locator(".track:visible").count() == 1 + 8  # the start, and each attribute
    expect(why.locator(".weight:visible")).to_have_count(0)
    assert why.locator(".sentence").inner_text() in project.run("why", "sure").stdout
    why.get_by_role("button", name="Change it in What if").click()
    answer = page.locator("#what-if-answer")
    expect(answer.locator(".sentence")).to_have_text(why.locator(".sentence").inner_text())
    page.locator("#what-if").get_by_label("p", exact=True).fill("2")
    expect(answer).to_have_text("The fields have changed. Score them again.")
    expect(why).not_to_contain_text("Today")

    hours, days = (page.locator("#model figure", has_text=f"{t}, in UTC") for t in ("hour", "day"))
    expect(hours.locator("tbody th")).to_have_text([f"{hour:02}:00" for hour in range(24)])
    expect(days.locator("tbody th")).to_have_text(["mon", "tue", "wed", "thu", "fri", "sat", "sun"])

    for name, value in {"amount": "101.5", "tags": "tag2|new", "at": "2026-12-25T16:45Z"}.items():
        page.locator("#what-if").get_by_label(name, exact=True).fill(value)
    page.get_by_role("button", name="Score").click()
    for text in ("amount = 101.5", "tags = tag2|new", "at = 2026-12-25T16:45Z"):
        expect(page.locator("#what-if-answer")).to_contain_text(text)
    for word in ("undefined", "NaN", "[object"):
        expect(page.locator("main")).not_to_contain_text(word)
    expect(page.locator("img")).to_have_count(0)
