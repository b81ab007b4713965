"""The page and its API, over a model with tenants."""

import httpx
import pytest
from playwright.sync_api import expect

from stream_nb.service.settings import Settings
from tests.consumers.cli.test_tenants import SCHEMA, tickets
from tests.support.page import live_model, serving
from tests.support.web import Server

MARKUP = "<img src=x onerror=alert(1)>&tenant=acme"
# The words of these elements that run over more than one line.
BROKEN_WORDS = """all => all.flatMap(({ firstChild: text }) =>
  [...text.data.matchAll(/\\w+/g)].filter(({ 0: word, index }) => {
    const range = new Range();
    range.setStart(text, index);
    range.setEnd(text, index + word.length);
    return range.getClientRects().length > 1;
  }).map(([word]) => word))"""


def test_the_api_answers_for_one_tenant_among_many():
    settings = Settings(
        label="queue", tenant="org", attributes={"topic": "category"}, calibrate=False
    )
    small = [{"org": f"org{n}", "topic": "t9", "queue": f"q{n}"} for n in range(500)]
    live = live_model(settings, tickets("acme", ["sales", "tech"], 30) + small)
    with (
        serving(live) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as web,
    ):
        answer = web.post("/predict", json={"org": "acme", "topic": "t0"}).json()
        assert answer["probabilities"] == pytest.approx({"sales": 16 / 17, "tech": 1 / 17})
        new = web.post("/predict", json={"org": "new", "topic": "t0"}).json()
        assert (new["prediction"], new["probabilities"]) == (None, {})
        assert web.post("/predict", json={"topic": "t0"}).json()["reason"] == "no-tenant"

        unseen = web.post("/api/what-if?tenant=acme", json={"topic": "t9"}).json()
        assert unseen["messages"]["topic"].endswith("Known: t0, t1.")
        assert web.post("/api/what-if", json={"topic": "t0"}).status_code == 422
        assert web.get("/api/predictions/7").status_code == 422

        whole = web.get("/api/model").json()
        assert (whole["events"], whole["classes"]) == (530, {})
        assert web.get("/api/model?tenant=org7").json()["classes"] == {"q7": 1}
        offered = web.get("/api/tenants").json()["tenants"]
        assert (len(offered), offered[0]["tenant"]) == (20, "acme")
        assert len(web.get("/api/tenants?part=ORG49").json()["tenants"]) == 11


@pytest.mark.slow
def test_the_picker_narrows_the_page_to_one_tenant(project, page):
    project.configure(SCHEMA)
    project.train(
        tickets("acme", ["sales", "tech"], 30) + tickets(MARKUP, ["odd", "rare"], 24), partition=0
    )
    project.score([{"org": org, "id": 7, "topic": "t0"} for org in ("acme", MARKUP)])
    page.goto(Server(project, "dashboard", "--port").ready().url)
    picker, rows, model = (page.locator(part) for part in ("#tenant", "#feed button", "#model"))
    expect(rows).to_have_count(2)
    expect(model).to_contain_text("Choose one")

    picker.fill("CM")
    expect(page.locator("#tenant-choices option[value=acme]")).to_have_count(1)
    picker.fill("acme")
    picker.press("Enter")
    expect(model).to_contain_text("sales")
    expect(page.locator("#quality")).to_contain_text("29 events of this tenant")
    expect(rows).to_have_count(1)
    rows.click()
    expect(page.locator("#why .main-terms")).to_contain_text("topic = t0")
    page.locator("#fields input").fill("t1")
    page.get_by_role("button", name="Score").click()
    expect(page.locator("#what-if-answer .verdict")).to_contain_text("tech")

    picker.fill("")
    page.locator("#quality").get_by_role("button", name=MARKUP).click()
    expect(picker).to_have_value(MARKUP)
    expect(model).to_contain_text("rare")
    expect(rows).to_contain_text("odd")
    for word in ("sales", "tech"):
        expect(page.locator("main")).not_to_contain_text(word)
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 1280])
def test_a_long_name_breaks_no_heading_and_widens_nothing(page, width):
    settings, name = (
        Settings(label="queue", tenant="org", attributes={"topic": "category"}),
        "W" * 200,
    )
    page.set_viewport_size({"width": width, "height": 700})
    with serving(live_model(settings, tickets(name, "ab", 30))) as port:
        page.goto(f"http://127.0.0.1:{port}")
        heads = page.locator("#quality thead th:not(:empty)")
        expect(heads).to_have_count(5)
        assert heads.evaluate_all(BROKEN_WORDS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.locator("#quality").get_by_role("button").click()
        expect(page.locator("#quality")).to_contain_text("events of this tenant")
        expect(page.locator("#tenant")).to_have_value(name)
        assert heads.evaluate_all(BROKEN_WORDS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_a_tenants_status_holds_nothing_of_another(project):
    project.configure(SCHEMA)
    bad = [{"org": "acme", "topic": "t0"}, {"org": "globex", "topic": "secret"}, b"globex secret"]
    project.train(tickets("acme", "ab", 30) + tickets("globex", "xy", 30) + bad)
    project.score([{"org": "acme", "topic": {"a": 1}}, {"org": "globex", "topic": {"secret": 1}}])
    project.score([{"org": org, "topic": "t0"} for org in ("acme", "globex")])  # They lack ids.
    project.send("labels", [{"org": org, "id": 1} for org in ("acme", "globex")])
    project.run("joiner", "--until-idle")
    page = Server(project, "dashboard", "--port").ready()
    assert page.request("/api/status").json()["dead_letter_summary"]["total"] == 9
    assert page.request("/api/status?tenant=acme").json()["dead_letter_summary"]["total"] == 4
    assert project.json("status", "--tenant", "acme")["dead_letters"]["total"] == 4
    for route in ("status?", "model?", "class?label=x&", "predictions?id=9&", "predictions/9?"):
        shown = page.request(f"/api/{route}tenant=acme").text
        assert "globex" not in shown
        assert "secret" not in shown


def test_another_website_cannot_post_to_the_page():
    settings = Settings(label="queue", tenant="org", attributes={"topic": "category"})
    with serving(live_model(settings, tickets("acme", "ab", 4))) as port:
        own = f"http://127.0.0.1:{port}"

        def status(route, headers):
            body = b'{"org": "acme", "topic": "t0"}'
            return httpx.post(
                own + route, content=body, headers=headers, trust_env=False
            ).status_code

        for route in ("/predict", "/api/what-if?tenant=acme", "/api/why"):
            for origin in ("https://example.com", "null", "http://127.0.0.1:1"):
                assert status(route, {"Origin": origin, "Content-Type": "text/plain"}) == 403
        assert status("/predict", {"Origin": own}) == 200
        proxied = {"Origin": "https://example.com", "Sec-Fetch-Site": "same-origin"}
        assert status("/predict", proxied) == 200


@pytest.mark.slow
def test_a_tenant_and_a_prediction_can_be_found_linked_and_reloaded(project, page):
    project.configure(SCHEMA)
    project.train(tickets("acme", "ab", 30) + tickets("globex", "xy", 30), partition=0)
    project.score([{"org": "globex", "id": "quiet", "topic": "t0"}])
    project.score([{"org": "acme", "id": n, "topic": "t0"} for n in range(6000)])
    server = Server(project, "dashboard", "--port").ready()
    page.goto(server.url)
    picker, rows = page.locator("#tenant"), page.locator("#feed button")
    picker.fill("glo")
    picker.press("Enter")
    expect(picker).to_have_value("globex")
    expect(rows).to_have_count(1)
    rows.click()
    expect(page.locator("#why .sentence")).to_contain_text("x has 50.0%")

    page.reload()
    expect(picker).to_have_value("globex")
    expect(page.locator("#why .verdict")).to_contain_text("quiet of globex")
    picker.fill("")
    page.locator("#quality").get_by_role("button", name="acme").click()
    expect(page.locator("#quality")).to_contain_text("this tenant, acme")
    expect(page.locator("#quality-card")).to_be_focused()
    expect(page.locator("#quality-card")).to_be_in_viewport()

    server.service.stop()
    picker.fill("globex")
    picker.press("Enter")
    for part in ("#tiles", "#quality", "#model"):
        expect(page.locator(part)).to_be_hidden()


@pytest.mark.slow
def test_the_verdict_on_all_tenants_changes_and_the_paused_list_holds_still(project, page):
    project.configure(SCHEMA)
    project.train(tickets("acme", "ab", 30) + tickets("globex", "xy", 30), partition=0)
    for role in ("trainer", "scorer", "joiner"):
        project.start(role)
    asked = [{"org": org, "id": n, "topic": "t0"} for org in ("acme", "globex") for n in range(99)]
    project.send("unlabeled", asked)
    page.goto(Server(project, "dashboard", "--port").ready().url)
    verdict, rows = page.locator("#verdict"), page.locator("#feed button")
    expect(verdict).to_have_text("Healthy")
    expect(rows).to_have_count(50)
    page.locator("#id-filter").fill("98")
    expect(rows).to_have_count(2)
    page.locator("#pause").click()
    page.locator("#id-filter").fill("")
    expect(rows.nth(49)).to_be_attached()

    top = page.locator("#feed").bounding_box()["y"]
    wrong = {"acme": "b", "globex": "y"}
    project.send("labels", [event | {"queue": wrong[event["org"]]} for event in asked])
    producer = project.kafka.producer(message_max_bytes=2_000_000)
    producer.produce(project.topic("unlabeled"), b"x" * 1_020_000)
    producer.flush()
    expect(verdict).to_contain_text("Served predictions are worse than the majority")
    expect(verdict).to_contain_text("Oversized events")
    assert page.locator("#feed").bounding_box()["y"] == top
    served = project.json("status")["served"]
    assert (served["accuracy"], served["majority"]) == (0, 1)
    assert served["recent"]["majority"] > 0.9
