"""No Docker engine is needed: the file is validated, and its commands run on the local broker."""

import shutil
import subprocess
import sys

import pytest
import yaml

from stream_nb.broker.node import free_port
from tests.support import ROOT, eventually, require

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]

pytestmark = pytest.mark.usefixtures("installed")


def test_compose_accepts_the_file_and_publishes_only_on_loopback():
    def works(command):
        return shutil.which(command[0]) and not run(command, "version").returncode

    def run(command, *args):
        return subprocess.run([*command, *args], cwd=ROOT, capture_output=True, text=True)

    candidates = (["docker", "compose"], ["docker-compose"])
    checked = run(require(next(filter(works, candidates), None), "Docker Compose"), "config")
    assert checked.returncode == 0, checked.stderr
    services = yaml.safe_load(checked.stdout)["services"].values()
    assert {port["host_ip"] for s in services for port in s.get("ports", ())} == {"127.0.0.1"}


def test_the_broker_keeps_everything():
    assert SERVICES["kafka"]["environment"]["KAFKA_LOG_RETENTION_MS"] == -1


def test_every_server_is_restarted():
    servers = [service for service in SERVICES.values() if "healthcheck" in service]
    assert [server.get("restart") for server in servers] == ["unless-stopped"] * 5


@pytest.mark.slow
def test_the_services_commands_variables_and_health_checks_work(project):
    (project.folder / "examples").symlink_to(ROOT / "examples")
    internal = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split("//")[-1]

    def start(name):
        service, port = SERVICES[name], str(free_port())

        def local(text):
            here = text.replace("8080", port).replace("0.0.0.0", "127.0.0.1")
            return here.replace(internal, project.address).replace("python", sys.executable)

        assert internal in service["environment"].values()
        project.env = {"STREAM_NB_NAME": project.name}
        project.env |= {key: local(value) for key, value in service["environment"].items()}
        started = project.start(*map(local, service["command"]))
        if "healthcheck" in service:
            check = list(map(local, service["healthcheck"]["test"][1:]))
            eventually(
                lambda: subprocess.run(check, capture_output=True).returncode == 0, pause=0.5
            )
        return started

    for name in ("trainer", "scorer", "joiner", "dashboard"):
        start(name)
    assert [start("seed").wait() for _ in range(2)] == [0, 0]
    start("replay-unlabeled")
    assert project.predictions(at_least=20)[0]["attributes"]["class"] == "3rd class"
    assert eventually(lambda: project.json("model")["events"] == 1000)
