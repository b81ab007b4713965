"""Tenants' late labels, and erasing a tenant in the joiner, on a real broker."""

import signal

import pytest

from stream_nb import Client
from stream_nb.common.errors import BadEvent
from stream_nb.operations.erase import list_erasure, new_erasure
from stream_nb.service.configuration import load_settings
from stream_nb.service.joining.checkpoints import read_checkpoints
from stream_nb.transport.cluster import Cluster
from tests.support import eventually
from tests.support.kafka import headers

SCHEMA = """
label = "y"
calibrate = false
tenant = "firm"
attributes = { colour = "category" }
scorer = { min_events = 0 }
"""


def tickets(project, tenants, ids):
    """Every tenant has the same ids, and values and classes that begin with its name."""
    rows = [f"{t},{n},{t}-{n % 3},{t}-{n % 2}\n" for t in tenants for n in ids]
    return project.write("tickets.csv", "firm,id,colour,y\n" + "".join(rows))


def serve_and_label(project, file):
    project.run("replay", file, "--unlabeled")
    project.run("scorer", "--until-idle")
    project.run("replay", file, "--labels")
    project.run("joiner", "--until-idle")
    project.train()


def current(project):
    records = [r for role in ("state", "progress") for r in read(project, f"joiner-{role}")]
    latest = {(r.topic(), r.partition(), r.key()): r.value() or b"" for r in records}
    return b"\n".join(latest.values())


def read(project, role):
    return project.kafka.read(project.topic(role))


@pytest.mark.slow
def test_tenants_share_ids_and_one_is_erased_and_let_in_again(project):
    config = project.configure(SCHEMA)
    place = {"name": project.name, "bootstrap_servers": project.address}
    settings = load_settings(config, **place)
    project.run("replay", tickets(project, ["acme", "zeta"], range(10)))
    project.train()
    serve_and_label(project, tickets(project, ["acme", "zeta"], range(10, 40)))
    with Client(config, **place) as client:
        client.send_labels([{"firm": "zeta", "id": 10, "y": "zeta-1"}])
        with pytest.raises(BadEvent, match="no tenant"):
            client.send_labels([{"id": 10, "y": "zeta-1"}])
    project.send("labels", [{"id": 11, "y": "zeta-0"}])
    project.run("joiner", "--until-idle")
    project.train()
    assert [headers(letter)["reason"] for letter in project.dead_letters()] == ["no-tenant"]
    joined = project.kafka.values(project.topic("labeled"))
    assert len(joined) == 82 and all(e["y"].startswith(e["firm"]) for e in joined)
    assert "OK" in project.run("verify").stdout

    with Cluster(settings.kafka) as cluster:
        assert b"acme" in current(project)
        project.run("erase", "--tenant", "acme", "--yes")
        serve_and_label(project, tickets(project, ["acme", "zeta"], range(40, 45)))
        assert b"acme" not in current(project)
        checkpoints = read_checkpoints(cluster, settings)
        assert {t: sums[0] for t, sums in checkpoints.served_by_tenant().items()} == {"zeta": 35}
        assert checkpoints.served().shut_out == 5  # The scorer skipped the events.
        verdict = project.run("verify").stdout
        assert "OK" in verdict and "were not passed on" not in verdict

        project.run("erase", "--tenant", "acme", "--let-in", "--yes")
        serve_and_label(project, tickets(project, ["acme"], range(10, 20)))
        assert read_checkpoints(cluster, settings).served().shut_out == 5
    assert project.json("model")["events"] == 45 + 10
    assert "OK" in project.run("verify").stdout

    # Erasing one tenant hides no fault of another, even under the same id.
    joined = next(r for r in read(project, "labeled") if r.key() == b"12" and b"zeta" in r.value())
    project.send("labeled", [joined.value()], key=joined.key(), headers=joined.headers())
    project.train()
    verdict = " ".join(project.run("verify", status=1).stdout.split())
    assert "of the tenant 'zeta' is learned 2 times" in verdict


@pytest.mark.slow
def test_two_joiners_erase_a_tenant_while_one_is_killed(project):
    config = project.configure(SCHEMA)
    project.set_kafka(session_timeout=2, transaction_timeout=3)
    settings = load_settings(config, name=project.name, bootstrap_servers=project.address)
    project.run("replay", file := tickets(project, ["acme", "zeta"], range(3000)), "--unlabeled")
    project.run("scorer", "--until-idle")
    project.train()
    victim, _ = (project.start("joiner").wait_for("Reading") for _ in range(2))
    with Cluster(settings.kafka) as cluster:
        eventually(lambda: read_checkpoints(cluster, settings).served().predictions == 6000)
        list_erasure(cluster, settings, new_erasure(settings, "acme", None))
        victim.stop(signal.SIGKILL)
        project.run("replay", file, "--labels")
        eventually(lambda: b"acme" not in current(project))
        eventually(lambda: read_checkpoints(cluster, settings).served().labelled == 3000)
        eventually(lambda: read_checkpoints(cluster, settings).served().shut_out == 3000)
    assert b"acme" not in current(project)
    project.train()
    assert project.json("model")["events"] == 3000
    assert "OK" in project.run("verify").stdout
