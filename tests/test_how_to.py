"""Each job of docs/how-to.md, run as it is written."""

import random
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.consumers import test_switching
from tests.learning.test_delay import spells
from tests.support.docs import blocks, page, run_console_blocks
from tests.support.serializers import Serializers, avro_record

OWN_CSV, AVRO, BAD_HOUR, RARE_CLASS, TICKETS, TENANTS, NEW_COLUMN, CLASSES, ERASING = page(
    "how-to"
).split("\n## ")[1:]
COLUMNS = "id,plan,contract,months,paid"


def customers(size, chance):
    """Months and what was paid tell the same story twice, which calls for calibration."""
    for number in range(1, size + 1):
        months, contract = chance.randint(1, 60), chance.choice(["monthly", "yearly"])
        leaves = chance.random() < (0.9 if months < 15 else 0.2 if contract == "monthly" else 0.05)
        plan = "trial" if months < 15 else chance.choice(["basic", "pro"])
        values = (f"c{number}", plan, contract, months, round(months * chance.uniform(29, 31), 2))
        yield dict(zip(COLUMNS.split(","), values), left="yes" if leaves else "no")


@pytest.fixture
def reader(project):
    """The page's own names hold, and no other test uses them."""
    del project.env["STREAM_NB_NAME"]
    return project


@pytest.mark.slow
def test_serve_a_model_of_your_own_csv(reader):
    rows = [",".join(map(str, row.values())) for row in customers(2000, random.Random(1))]
    reader.write("customers.csv", "\n".join([f"{COLUMNS},left", *rows]))
    reader.write("new.csv", f"{COLUMNS}\nn1,trial,monthly,2,60\nn2,pro,yearly,50,1500")
    assert run_console_blocks(reader, OWN_CSV) == 10
    assert all(p["model"]["weights"] for p in reader.kafka.values("customers.predictions"))


@pytest.mark.slow
def test_score_an_avro_topic(reader, registry):
    reader.env["STREAM_NB_REGISTRY__URL"] = registry.url
    order = avro_record("Order", id="string", item="string", returned=["null", "string"])
    mostly = [("shoes", "yes"), ("book", "no")] * 4 + [("shoes", "no"), ("book", "yes")]
    past = [{"id": f"p-{n}", "item": x, "returned": y} for n, (x, y) in enumerate(mostly * 10)]
    new = [{"id": "o-1", "item": "shoes"}]
    for topic, events in {"shop.orders": past, "shop.checkouts": new}.items():
        reader.kafka.create(topic, retention_ms=-1)
        reader.kafka.send(topic, map(Serializers(registry.url).avro(topic, order), events))

    before, _, after = AVRO.partition("```toml")
    assert run_console_blocks(reader, before) == 1
    printed = (reader.folder / "stream-nb.toml").read_text()
    reader.configure(re.sub(r"\[topics\]\nlabeled.*\n", blocks(AVRO, "toml")[0], printed))
    reader.write("read.py", blocks(AVRO, "python")[0])
    assert run_console_blocks(reader, after) == 3


@pytest.mark.slow
def test_find_and_undo_a_bad_hour(project):
    project.configure('label = "left"\n[attributes]\nplan = "category"\nmonths = "histogram"')
    good, chance = [], random.Random(1)
    for hour in range(12, 17):
        events, at = list(customers(200, chance)), datetime(2026, 1, 5, hour, 30, tzinfo=UTC)
        if hour == 14:
            events = [e | {"left": "no" if e["left"] == "yes" else "yes"} for e in events]
        else:
            good += events
        project.send("labeled", events, timestamp=round(at.timestamp() * 1000), partition=0)
    project.run("trainer", "--until-idle")
    shown = project.run("retract", "--between", "2026-01-05T12:00", "2026-01-05T17:00")
    agreed = re.findall(r":00 +200 +(\d+)", shown.stdout + shown.stderr)
    assert [int(share) < 50 for share in agreed] == [False, False, True, False, False]

    assert run_console_blocks(project, BAD_HOUR) == 5
    leavers = sum(event["left"] == "yes" for event in good)
    assert project.json("model")["classes"] == {"yes": leavers, "no": 800 - leavers}


@pytest.mark.slow
def test_catch_a_rare_class(offline):
    lines = ["at,origin,late"]
    for minute, event in enumerate(spells(6000, 500)):
        at = datetime(2026, 1, 1) + timedelta(minutes=minute)
        lines.append(f"{at.isoformat()},{event['kind']},{'yes' if event['y'] == 'bad' else 'no'}")
    offline.write("flights.csv", "\n".join(lines))
    assert run_console_blocks(offline, RARE_CLASS) == 2


@pytest.mark.slow
def test_route_tickets(reader):
    """Made-up vectors stand in for the embedding model, so the page's first block is left out."""
    chance, queues = random.Random(1), ["billing", "cards", "login"]

    def row(name, queue):
        vector = [round(chance.gauss(at % 3 == queue, 1) / 20, 5) for at in range(384)]
        return f'{name},{queues[queue]},"{vector}"'

    head, past = "id,queue,embedding", [row(f"t{n}", chance.randrange(3)) for n in range(200)]
    reader.write("tickets.csv", "\n".join([head, *past]))
    reader.write("new.csv", f"{head}\n{row('n1', 1)}")
    assert run_console_blocks(reader, TICKETS) == 9
    (prediction,) = reader.kafka.values("tickets.predictions")
    assert len(prediction["attributes"]["embedding"]) == len("float16:") + 1024


@pytest.mark.slow
def test_give_each_customer_a_model(reader):
    chance, lines = random.Random(1), ["id,account,text,queue"]
    words = {"billing": "invoice refund wrong charge", "login": "password locked reset my"}
    for number in range(1001, 1101):
        for account in ("acme", "birch", "cole", "dunn"):
            queue = chance.choice(list(words))
            text = " ".join(chance.choices([*words[queue].split(), "is", "please"], k=6))
            lines.append(f"{number},{account},{text},{account}-{queue}")
    reader.write("desk.csv", "\n".join(lines))
    assert run_console_blocks(reader, TENANTS) == 6
    reader.run("erase", "--tenant", "acme", "--yes")
    assert reader.json("model")["events"] == 300


@pytest.mark.slow
def test_change_classes_and_erase_a_person(project):
    project.configure('label = "queue"\n[attributes]\ntext = "text"')
    texts = {"Billing": "my invoice", "Refunds": "money back", "Tech": "it broke", "Fax": "a fax"}
    project.train(
        {"email": f"{name}@example.com", "queue": queue, "text": text}
        for name in ["ann"] * 3 + ["bob"] * 57
        for queue, text in texts.items()
    )
    assert run_console_blocks(project, CLASSES) == 3
    assert run_console_blocks(project, ERASING) == 2


@pytest.mark.slow
def test_add_a_column(project):
    project.configure(test_switching.OLD)
    project.write("new.toml", test_switching.NEW)
    project.train(test_switching.customers(range(400), region=False))
    rows = (",".join(map(str, event.values())) for event in test_switching.customers(range(400)))
    project.write("with-regions.csv", "\n".join(["id,who,plan,y,region", *rows]))
    assert run_console_blocks(project, NEW_COLUMN) == 5
