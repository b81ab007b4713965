"""The page in real Chromium, when an operator needs it most."""

import re
import signal

import pytest
from playwright.sync_api import expect

from consumers.dashboard.lags import WINDOW_SECONDS
from stream_nb.broker.node import free_port
from tests.support.project import COLOUR_SCHEMA, MODEL_F
from tests.support.web import Server

# Resolves the colours by painting them, as they are mixed and translucent.
LEAST_CONTRAST = """cells => {
  const paint = document.createElement("canvas").getContext("2d");
  const light = (...layers) => {
    for (paint.fillStyle of layers) paint.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  return Math.min(...cells.map((cell) => {
    const [own, card] = [cell, cell.closest(".card")].map((each) => getComputedStyle(each));
    const ratio = light(own.color) / light(card.backgroundColor, own.backgroundColor);
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.mark.slow
def test_a_dead_scorer_dead_letters_and_a_reset(colours, page):
    colours.configure(f"threshold = 0.1\npositive = 'B'\n{COLOUR_SCHEMA}")
    colours.train(MODEL_F)
    colours.score([{"id": n, "colour": "red"} for n in range(3)])
    page.goto(Server(colours, "dashboard", "--name", colours.name, "--port").ready().url)
    verdict, letters, why = (page.locator(f"#{id}") for id in ("verdict", "letters", "why"))
    expect(verdict).to_have_text("No trainer is running · No scorer is running")
    colours.start("trainer")
    scorer = colours.start("scorer")
    expect(verdict).to_have_text("Healthy")
    scorer.stop()
    page.locator("#feed button").first.click()
    expect(why).to_contain_text("B 15.6%")
    expect(why).to_contain_text("It says B from a probability of 10.0%")

    colours.send("unlabeled", [b"{broken", b"{", b"[]"])
    expect(verdict).to_have_text("No scorer is running")
    expect(page.locator("#findings code")).to_have_text(f"stream-nb scorer --name {colours.name}")
    colours.score()
    expect(verdict).to_have_text("No scorer is running · New dead letters")
    expect(letters).to_contain_text("3 in all")
    (reason := letters.locator(".reason", has_text="not-json2 in all")).locator("> summary").click()
    redrive = f"stream-nb redrive --reason not-json --name {colours.name} --yes"
    expect(reason.locator("code")).to_have_text(redrive)
    (opened := reason.locator(".letter", has_text="{broken")).locator("summary").press("Enter")

    colours.run(*redrive.split()[1:])
    expect(reason).to_contain_text("0 to send back")
    expect(opened.locator("pre")).to_be_visible()
    expect(opened.locator("summary")).to_be_focused()

    page.get_by_role("button", name="Pause").click()
    for service in colours.services[1:]:
        service.stop()
    colours.run("reset", "--yes")
    expect(page.locator("#model")).to_have_text("No model yet.")
    expect(page.locator("#feed button")).to_have_count(0)
    expect(why).to_have_text("Choose a prediction to see its evidence.")
    expect(letters).to_have_text("None.")


@pytest.mark.slow
def test_a_scorer_that_waited_for_its_first_model_is_no_trouble(colours, page):
    colours.send("unlabeled", [{"id": 1, "colour": "red"}])
    colours.start("trainer")
    scorer = colours.start("scorer").wait_for("No model yet")
    page.goto(Server(colours, "dashboard", "--port").ready().url)
    verdict = page.locator("#verdict")
    expect(verdict).to_have_text("Next: send labelled events")
    page.wait_for_timeout(1000 * (WINDOW_SECONDS + 1))
    assert verdict.inner_text() == "Next: send labelled events"

    scorer.process.send_signal(signal.SIGSTOP)  # So that the page sees the model before it does.
    colours.send("labeled", MODEL_F)
    expect(verdict).to_contain_text(re.compile("The scorer (is starting|makes no progress)"))
    assert verdict.inner_text() == "The scorer is starting on its events"
    scorer.process.send_signal(signal.SIGCONT)
    expect(verdict).to_have_text("Healthy")


@pytest.mark.slow
def test_unmatched_labels_stay_a_trouble_while_the_scorer_is_behind(colours, page):
    colours.train(MODEL_F)
    colours.score([{"id": 1, "colour": "red"}])
    colours.send("labels", [{"id": f"x{n}", "y": "A"} for n in range(60)])
    colours.run("joiner", "--until-idle")
    page.goto(Server(colours, "dashboard", "--port").ready().url)
    expect(page.locator("#verdict")).to_contain_text("Labels match no prediction")
    colours.send("unlabeled", [{"id": n, "colour": "red"} for n in range(2, 502)])
    expect(page.locator("#tiles [data-key=Scorer]")).to_contain_text("lag 500")
    page.wait_for_event("response", lambda response: "api/model" in response.url)
    assert "60 labels wait for a prediction" in page.locator("#findings").inner_text()


@pytest.mark.slow
def test_a_page_that_is_opened_during_an_outage_says_so(offline, page):
    offline.env["STREAM_NB_BOOTSTRAP_SERVERS"] = f"127.0.0.1:{free_port()}"
    server = Server(offline, "dashboard", "--port")
    server.service.wait_for("Cannot reach Kafka")
    page.goto(server.url)
    expect(page.locator("#health")).to_contain_text(re.compile("Kafka at .* does not answer"))
    expect(page.locator("body")).not_to_contain_text(re.compile("Loading|Error"))
    shown = page.locator("main").aria_snapshot()  # It has the text that the styles add.
    assert "Loading" not in shown
    assert shown.count("Nothing to show until the connection is back.") == 5


def test_three_long_class_names_fit_their_tables(project, page):
    project.configure('label = "y"\n[attributes]\nplan = "category"')
    project.train(
        [{"plan": n % 3, "y": f"AVeryLongNameOfTheClassNumber{n % 3}"} for n in range(30)]
    )
    page.goto(Server(project, "dashboard", "--port").ready().url)
    expect(tables := page.locator(".scroll:has(.heat)")).to_have_count(2)
    assert tables.evaluate_all("all => all.every((each) => each.scrollWidth <= each.clientWidth)")


@pytest.mark.slow
def test_many_classes(project, page):
    project.configure('label = "y"\n[attributes]\nnote = "text"\nplan = "category"')
    names = [f"a_long_name_of_class_{n:02}" for n in range(30)]

    def event(n):
        topic = n % 30 if n % 7 else (n + 1) % 30
        return {"note": f"the a {'the ' * (n % 2)}word{topic}", "plan": n % 30, "y": names[n % 30]}

    project.train([event(n) | {"plan": n % 30 if n % 7 else 0} for n in range(900)])
    project.score([event(1)])
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto(Server(project, "dashboard", "--port").ready().url)
    expect(page.locator("#feed")).to_contain_text(names[1])
    expect(page.locator("#quality")).to_contain_text(re.compile(r"These 10 of \d+ pairs hold"))
    expect(page.locator("figure", has_text="Worst classes").locator("tbody tr")).to_have_count(10)
    words = page.locator("figure", has_text="most telling words").locator("tbody th")
    expect(words).to_have_text([re.compile("^word")] * 15)
    paints = "all => all.map((each) => getComputedStyle(each, '::before').backgroundColor)"
    swatches = page.locator("main :is(table, .bars) .class")
    assert len(set(swatches.evaluate_all(paints))) == len(set(swatches.all_text_contents())) > 15
    assert page.locator(".heat td").evaluate_all(LEAST_CONTRAST) >= 4.5

    page.route("**/api/class*", lambda route: route.abort(), times=1)
    page.get_by_label("What sets one class apart").select_option(names[29])
    expect(page.locator("#profile tbody th").first).to_have_text("word29")
    table = page.locator("#model .scroll:has(.heat)")
    table.evaluate("table => table.scrollLeft = 50")
    project.train([event(n) for n in range(90)])
    expect(page.locator("#tiles")).to_contain_text("Events learned990")
    assert table.evaluate("table => table.scrollLeft") == 50
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
