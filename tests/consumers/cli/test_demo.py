import re
import signal
import subprocess

import httpx
import psutil
import pytest

from tests.support import eventually
from tests.support.project import COLOUR_SCHEMA

pytestmark = pytest.mark.usefixtures("installed")


@pytest.mark.slow
def test_runs_on_its_own_broker_takes_input_and_cleans_up(offline):
    offline.configure(COLOUR_SCHEMA)  # which must not disturb it
    demo = offline.start("demo").wait_for("of 316 are right")
    children = psutil.Process(demo.process.pid).children()
    (command,) = [line for line in demo.log.splitlines() if "--unlabeled" in line]
    subprocess.run(command, shell=True, check=True, cwd=offline.folder)
    demo.wait_for("me\tyes").wait_for("-1\t", times=3)
    page = re.search(r"Watch it learn at (\S+)", demo.log)[1]
    assert eventually(lambda: httpx.get(f"{page}api/status").json()["model"]["events"] > 1000)
    assert demo.stop(signal.SIGINT) == 0
    assert not any(child.is_running() for child in children)


@pytest.mark.slow
def test_exits_when_the_replay_is_scored(project):
    shown = project.run("demo", "--exit", "--alpha", 0, "--bootstrap-servers", project.address)
    right, commonest = map(int, re.search(r"(\d+) of 316 .* get (\d+)", shown.stderr).groups())
    assert right > commonest + 30
    assert shown.stdout.count("class=") == len(project.predictions()) == 316
