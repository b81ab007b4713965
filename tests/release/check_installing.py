"""The committed code, installed outside the checkout."""

import subprocess
import sys
import tomllib
from itertools import chain

import pandas
import pytest
from packaging.requirements import Requirement

from tests.release import GIT_URL
from tests.support import PASSENGERS, ROOT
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


def lower_bounds():
    """Each requirement at the oldest version that it allows. One without a bound is an error."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (project["optional-dependencies"][name] for name in EXTRAS.strip("[]").split(","))
    requirements = map(Requirement, chain(project["dependencies"], *extras))
    for requirement in (each for each in requirements if not each.marker):
        (lowest,) = (bound.version for bound in requirement.specifier if bound.operator == ">=")
        yield f"{requirement.name}=={lowest}"


@pytest.mark.parametrize(
    ("source", "extras"), [("wheel", ""), ("wheel", EXTRAS), ("git", EXTRAS), ("oldest", EXTRAS)]
)
def test_the_main_job(project, registry, install, wheel, source, extras):
    url = GIT_URL if source == "git" else wheel.as_uri()
    versions = list(lower_bounds()) if source == "oldest" else []
    project.program = (install(f"stream-nb{extras} @ {url}", *versions) / "stream-nb",)
    project.configure(project.run("init", PASSENGERS, "--label", "survived").stdout)
    project.run("seed", PASSENGERS)
    project.run("trainer", "--until-idle")
    event = {"id": "me", "class": "1st class", "sex": "women"}
    assert [served["prediction"] for served in project.score([event])] == ["yes"]
    assert project.json("why", "me")["evidence"]
    project.run("verify")
    assert Server(project, "dashboard", "--port").ready().status("/static/why.js") == 200
    server = Server(project, "serve", "--port").ready()
    assert server.request("/predict", "POST", json=event).json()["recorded"]
    assert server.metrics()["model_ready",] == 1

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
