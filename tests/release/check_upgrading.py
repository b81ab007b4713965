"""Both promises of compatibility, against the releases themselves. They are installed from git."""

import doctest
import random
import subprocess
from contextlib import contextmanager

import pytest

from tests.consumers.cli import test_erasing
from tests.faults.rig import anomalies
from tests.faults.workload import SCHEMA, Workload
from tests.release import GIT_URL
from tests.support import PASSENGERS, ROOT

RELEASES = {"1.0": "2cdd037", "1.1": "76ff630", "1.2": "38fa999"}
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    return RELEASES[request.param]


@pytest.fixture(scope="session")
def old_program(install, release):
    return install(f"stream-nb[fast] @ {GIT_URL}@{release}") / "stream-nb"


@pytest.fixture
def old(project, old_program):
    """Within `with old():`, the project's commands are those of the release."""

    @contextmanager
    def released():
        project.program = (old_program,)
        yield
        project.program = None

    return released


def catch_up(project):
    for role in ("trainer", "scorer", "joiner", "trainer"):
        project.run(role, "--until-idle")


def send_labels(project, ids):
    chance = random.Random(1)
    project.send("labels", [{"id": n, "y": chance.choice("abc")} for n in ids if n % 211 != 210])


def holds(new, old):
    """Whether `new` has all that `old` has, with the same values."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == (pytest.approx(old) if isinstance(old, float) else old)


@pytest.mark.parametrize(
    ("settings", "variant"), [("", {}), ('model = "aode"\nhalf_life = "1d"', None)]
)
def test_it_goes_on_from_what_the_release_stored(project, old, settings, variant):
    project.configure(settings + SCHEMA)
    (workload := Workload(project)).send(500)
    send_labels(project, range(500, 700))
    asked = [("model",), ("predict", "colour=a", "shape=s1")]
    with old():
        catch_up(project)
        before = [project.json(*command) for command in asked]
        project.run("model", "--export", "old.json")
        served = project.json("status")["served"]
    assert holds([project.json(*command) for command in asked], before)
    exported = project.json(*asked[1], "--model", "old.json")
    assert holds(exported["probabilities"], before[1]["probabilities"])
    assert holds(project.json("status")["served"], served)

    workload.send(500)
    send_labels(project, range(600, 900))  # corrections, and labels for events that were waiting
    catch_up(project)
    assert project.json("status")["served"]["labelled"] == 398
    assert project.json("why", "501")["evidence"]
    project.run("verify")
    assert variant is None or not anomalies(project, **variant)

    project.configure("calibrate = true\n" + settings + SCHEMA)
    workload.send(500)
    catch_up(project)
    project.run("verify")


def test_the_python_examples_of_the_release_still_run(project, monkeypatch, release):
    show = ["git", "-C", ROOT, "show", f"{release}:docs/python.md"]
    examples = subprocess.check_output(show)
    upgraded = examples.replace(b"NaiveBayes()", b"NaiveBayes(calibrate=False)")  # as advised
    page = project.write("python.md", upgraded)
    monkeypatch.chdir(project.folder)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    project.start("trainer")
    project.start("scorer")
    failed, tried = doctest.testfile(page, module_relative=False)
    assert (failed, tried > 10) == (0, True)


def test_evaluate_answers_as_the_release_did(project, old):
    with old():
        before = project.json("evaluate", PASSENGERS)
    now = project.json("evaluate", PASSENGERS)
    # The changelog tells why this table's figures differ: they are of the final model.
    for ours, theirs in zip(now["thresholds"], before.pop("thresholds"), strict=True):
        assert ours["threshold"] == theirs["threshold"]
        assert ours.keys() >= theirs.keys()
    assert holds(now, before)


def test_erased_tenants_stay_erased_and_joins_go_on(project, old, release):
    if release != RELEASES["1.2"]:
        pytest.skip("Tenants came with 1.2.")
    project.configure(test_erasing.SCHEMA % "tenant = 'org'\ncalibrate = true")
    tenants = ("gone", "back", "stays")

    def send(role, ids):
        events = [event for name in tenants for event in test_erasing.tickets(name, ids, name)]
        project.send(role, test_erasing.labels(events) if role == "labels" else events)

    send("labeled", range(30))
    send("unlabeled", range(30, 40))
    with old():
        catch_up(project)
        for tenant in ("gone", "back"):
            project.run("erase", "--tenant", tenant, "--yes")
        catch_up(project)
        project.run("erase", "--tenant", "back", "--let-in", "--yes")
        send("labeled", range(40, 44))
        send("unlabeled", range(44, 50))
        catch_up(project)
    assert "22 predictions recomputed" in project.run("verify").stdout
    assert project.json("why", "stays30", "--tenant", "stays")["evidence"]

    send("labeled", range(50, 52))
    send("labels", [30, 44])
    catch_up(project)
    sizes = {own["tenant"]: own["events"] for own in project.json("model")["tenants"]}
    assert sizes == {"back": 4 + 2 + 1, "stays": 30 + 4 + 2 + 2}
    assert b"goneword" not in test_erasing.current(project)
    project.run("verify")
