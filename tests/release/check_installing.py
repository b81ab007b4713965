"""The committed code, installed outside the checkout."""

import subprocess
import sys

import pandas
import pytest

from tests.release import GIT_URL
from tests.support import PASSENGERS
from tests.support.serializers import Serializers, avro_record
from tests.support.web import Server

EXTRAS = "[fast,files,registry]"
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder]
    subprocess.run([*build, GIT_URL], check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("extras", ["", EXTRAS], ids=["bare", "extras"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job(project, registry, install, wheel, source, extras):
    url = wheel.as_uri() if source == "wheel" else GIT_URL
    project.program = (install(f"stream-nb{extras} @ {url}") / "stream-nb",)
    project.configure(project.run("init", PASSENGERS, "--label", "survived").stdout)
    project.run("seed", PASSENGERS)
    project.run("trainer", "--until-idle")
    event = {"id": "me", "class": "1st class", "sex": "women"}
    assert [served["prediction"] for served in project.score([event])] == ["yes"]
    assert project.json("why", "me")["evidence"]
    project.run("verify")
    assert Server(project, "dashboard", "--port").ready().status("/static/why.js") == 200

    pandas.read_csv(PASSENGERS).to_parquet(project.folder / "passengers.parquet")
    project.env |= {"STREAM_NB_REGISTRY__URL": registry.url}
    write = Serializers(registry.url).avro("t", avro_record("Event", id="string", sex="string"))
    project.send("unlabeled", [write({"id": "avro", "sex": "man"})])
    for extra, command in {
        "files": ("evaluate", "passengers.parquet"),
        "registry": ("scorer", "--until-idle"),
        "fast": ("status",),
    }.items():
        project.set_kafka(client="confluent" if extra == "fast" else "auto")
        said = project.run(*command, status=0 if extras else 1).stderr
        assert extras or f"pip install 'stream-nb[{extra}]'" in said
    assert not project.dead_letters()
