import os

import pytest
from hypothesis import HealthCheck, settings

from stream_nb.broker.node import Node, free_port
from stream_nb.broker.runtime import find_jars
from tests.support.project import COLOUR_SCHEMA, QUICK_BROKER, Project
from tests.support.registry import apicurio, registry  # noqa: F401  # fixtures

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    for name in [name for name in os.environ if name.startswith("STREAM_NB_")]:
        if name != "STREAM_NB_MAVEN_REPOSITORY":
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    Project.forking = True
    # The short-lived brokers of the tests gain nothing from Java's optimising compiler.
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
    if not hasattr(config, "workerinput"):
        find_jars()  # once, before the workers need them


@pytest.fixture(scope="session")
def kafka_node(tmp_path_factory):
    """Each worker has a broker of its own, so a test may pause it."""
    node = Node(tmp_path_factory.mktemp("broker"), free_port(), QUICK_BROKER)
    with node.running() as process:
        yield node.address, process


@pytest.fixture
def project(kafka_node, tmp_path):
    """The passenger schema under a name of its own, on the shared broker."""
    with Project(tmp_path, kafka_node[0]) as project:
        yield project


@pytest.fixture
def offline(tmp_path):
    """A project for commands that need no broker."""
    with Project(tmp_path, None) as project:
        yield project


@pytest.fixture
def colours(project):
    """A project with the schema of model F."""
    project.configure(COLOUR_SCHEMA)
    return project


@pytest.fixture
def installed(monkeypatch):
    """Run the installed program, with its own imports and its own exit."""
    monkeypatch.setattr(Project, "forking", False)
