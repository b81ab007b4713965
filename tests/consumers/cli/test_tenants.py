"""The commands that look at a model with tenants, on a real broker."""

import pytest

SCHEMA = """
label = "queue"
calibrate = false
tenant = "org"
[attributes]
topic = "category"
"""


def tickets(org, queues, size):
    """Each tenant numbers its tickets from 0."""
    return [
        {"org": org, "id": n, "topic": f"t{n % 2}", "queue": queues[n % len(queues)]}
        for n in range(size)
    ]


@pytest.fixture
def desk(project):
    """The topic gives away the queue for acme, and says nothing for Acme."""
    project.configure(SCHEMA)
    project.train(tickets("acme", ["sales", "tech"], 30) + tickets("Acme", "xyz", 24), partition=0)
    return project


@pytest.mark.slow
def test_status_and_model_give_all_tenants_or_one(desk):
    desk.train([{"topic": "t0", "queue": "x"}])
    status = desk.json("status")
    assert (status["model"]["events"], status["model"]["values"]) == (54, 4)
    assert status["tenants"]["count"] == 2
    worst, best = status["tenants"]["worst"]
    assert (worst["tenant"], best["tenant"]) == ("Acme", "acme")
    assert status["quality"]["graded"] == worst["graded"] + best["graded"]
    shown = desk.run("status").stdout
    assert "worst tenants" in shown
    assert "no-tenant: Have the producer" in shown

    own = desk.json("status", "--tenant", "acme")
    assert (own["model"]["events"], own["quality"]["accuracy"]) == (30, best["accuracy"])
    assert "no events of the tenant 'new'" in desk.run("status", "--tenant", "new").stdout

    assert desk.json("model")["events"] == 54
    assert "add --tenant NAME" in desk.run("model").stdout
    assert desk.json("model", "--tenant", "acme")["classes"] == {"sales": 15, "tech": 15}
    assert "sales" not in desk.run("model", "--tenant", "Acme").stdout
    assert "no events of" in desk.run("model", "--tenant", "new", status=1).stderr

    desk.run("model", "--tenant", "acme", "--export", "acme.json")
    exported = ("predict", "--model", "acme.json", "topic=t0", "--tenant")
    assert desk.json(*exported, "acme")["prediction"] == "sales"
    assert desk.json(*exported, "Acme")["probabilities"] == {}


@pytest.mark.slow
def test_status_gives_each_tenants_served_quality(desk):
    """Half of acme's labels contradict its history."""
    desk.score(tickets("acme", [None], 20) + tickets("Acme", [None], 3))
    desk.send("labels", tickets("acme", ["sales"], 20))
    desk.run("joiner", "--until-idle")
    [worst] = desk.json("status")["tenants"]["worst_served"]
    assert (worst["tenant"], worst["graded"], worst["accuracy"]) == ("acme", 20, 0.5)
    assert desk.json("status", "--tenant", "acme")["tenant"]["served"]["accuracy"] == 0.5
    assert "served" not in desk.run("status", "--tenant", "Acme").stdout


def test_predict_uses_only_the_tenants_own_counts(desk):
    answer = desk.json("predict", "--tenant", "acme", "topic=t0")
    assert answer["probabilities"] == pytest.approx({"sales": 16 / 17, "tech": 1 / 17})
    assert desk.json("predict", "org=acme", "topic=t0") == answer
    assert "No answer" in desk.run("predict", "org=new", "topic=t0").stdout
    assert "--tenant NAME" in desk.run("predict", "topic=t0", status=2).stderr
    desk.run("predict", "org=acme", "topic=t0", "--tenant", "Acme", status=2)

    file = desk.write("mixed.csv", "id,org,topic\n1,acme,t1\n1,new,t1")
    heads, known, new = desk.run("predict", "--input", file).stdout.splitlines()
    assert heads == "row,id,prediction,probability,tenant"
    assert (known.split(",")[2::2], new.split(",")[2:]) == (["tech", "acme"], ["", "", "new"])
    file = desk.write("own.csv", "id,topic\n1,t1")
    assert "P(sales),P(tech)\n" in desk.run("predict", "--input", file, "--tenant", "acme").stdout


def test_watch_keeps_the_tenants_column_for_a_record_that_is_no_prediction(desk):
    desk.score([{"org": "acme", "id": 7, "topic": "t0"}])
    desk.send("predictions", [{"stray": 1}])
    lines = desk.run("watch", "--from-beginning", "--until-idle").stdout.splitlines()
    stray, prediction = sorted(line.split("\t") for line in lines)
    assert stray[:4] == ["-", "(not a prediction)", "-", "-"] and "stray" in stray[4]
    assert prediction[3:] == ["acme", "topic=t0"]


@pytest.mark.slow
def test_why_explains_the_tenants_own_prediction_until_it_is_erased(desk):
    desk.score([{"org": org, "id": 7, "topic": "t0"} for org in ("acme", "Acme")])
    assert "\tAcme\ttopic=t0" in desk.run("watch", "--from-beginning", "--until-idle").stdout
    desk.train(tickets("acme", ["late"], 3) + tickets("Acme", ["late"], 3), partition=0)
    for tenant, classes in (("acme", {"sales", "tech"}), ("Acme", set("xyz"))):
        why = desk.json("why", 7, "--tenant", tenant)
        assert why["evidence"]["topic"].keys() == classes
        assert why["today"]["probabilities"].keys() == classes | {"late"}
    assert "--tenant NAME" in desk.run("why", 7, status=2).stderr
    assert "the tenant 'new'" in desk.run("why", 7, "--tenant", "new", status=1).stderr
    desk.score([{"org": "new", "id": 7, "topic": "t0"}])
    assert "no events of this tenant" in desk.json("why", 7, "--tenant", "new")["unexplained"]

    desk.run("erase", "--tenant", "acme", "--yes")
    desk.train(tickets("acme", ["late"], 2), partition=0)
    assert "was erased" in desk.run("why", 7, "--tenant", "acme", status=1).stderr
    assert desk.json("why", 7, "--tenant", "Acme")["evidence"]
    status = desk.json("status", "--tenant", "acme")
    assert (status["tenant"]["erased"], status["tenants"]["skipped_events"]) == (True, 2)


def test_retract_touches_only_the_tenant_that_is_named(desk):
    assert "--tenant NAME" in desk.run("retract", "--id", 1, "--yes", status=2).stderr
    assert "these 27 events" in desk.run("retract", "--where", "topic=t0").stderr
    assert "these 24 events" in desk.run("retract", "--where", "org=Acme").stderr
    assert "Sent 1 " in desk.run("retract", "--id", 1, "--tenant", "acme", "--yes").stderr
    desk.run("replay", desk.write("undo.csv", "org,id,topic,queue\nacme,0,t0,sales"), "--retract")
    desk.train()
    assert {t["tenant"]: t["events"] for t in desk.json("model")["tenants"]} == {
        "acme": 28,
        "Acme": 24,
    }
    desk.run("verify")


def test_seeding_and_sending_back_events_that_lacked_a_tenant(project):
    project.configure(SCHEMA)
    file = project.write("history.csv", "org,id,topic,queue\nacme,1,t0,a\n007,1,t0,b\n,2,t0,a")
    assert "Seeded 2 rows" in project.run("seed", file, status=1).stderr
    project.train([{"topic": "t0", "queue": "a"}])
    assert "add a transform" in project.run("redrive").stderr
    project.configure(SCHEMA + '[input]\ntransform = "mend:event"')
    project.write("mend.py", "def event(e):\n    return {'org': 'acme'} | e")
    project.run("redrive", "--yes")
    project.train()
    assert {t["tenant"]: t["events"] for t in project.json("model")["tenants"]} == {
        "acme": 2,
        "007": 1,
    }


@pytest.mark.slow
def test_comparing_with_the_tenant_as_a_category(project):
    project.configure(SCHEMA)
    pairs = zip(tickets("acme", "ab", 300), tickets("other", "ba", 300))
    project.train([event for pair in pairs for event in pair], partition=0)
    flat = SCHEMA.replace('tenant = "org"\n', "") + 'org = "category"\n[topics]\n'
    flat += f'model = "{project.name}.flat"'
    project.run("trainer", "--until-idle", "--config", other := project.write("flat.toml", flat))
    compared = project.json("status", "--against", other)["against"]
    assert (compared["events"], compared["verdict"]) == (299, "this")
    assert (
        project.json("status", "--against", other, "--tenant", "acme")["against"]["events"] == 150
    )


def test_an_export_with_tenants_is_not_served_without_them(desk):
    desk.run("model", "--export", "desk.json")
    lines = (desk.folder / "stream-nb.toml").read_text().splitlines()
    desk.configure("\n".join(line for line in lines if not line.strip().startswith("tenant")))
    for command in ("serve", "scorer"):
        assert "tenant is not set" in desk.run(command, "--model", "desk.json", status=1).stderr
