"""Many Kafka projects have a package called `consumers`. It must work beside stream-nb."""

import subprocess
import sys

import pytest

from tests.support import PASSENGERS
from tests.support.project import PASSENGER_SCHEMA

BOTH = """
import sys
sys.path.insert({position}, {folder!r})
from stream_nb_consumers.cli.commands import service
import consumers.trainer
print(consumers.trainer.OWNER, service.Trainer.role)
"""


@pytest.fixture
def theirs(tmp_path):
    """A folder with the user's package, which even has a module named like one of ours."""
    package = tmp_path / "theirs" / "consumers"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "trainer.py").write_text('OWNER = "user"\n')
    return str(package.parent)


def test_the_program_runs_with_the_users_package_on_the_path(installed, offline, theirs):
    offline.configure(PASSENGER_SCHEMA)
    offline.env["PYTHONPATH"] = theirs
    assert "accuracy" in offline.run("evaluate", PASSENGERS, "--json").stdout


@pytest.mark.parametrize("position", ["0", "len(sys.path)"], ids=["first", "last"])
def test_the_users_package_is_imported_wherever_it_is_on_the_path(theirs, position):
    # -I keeps the checkout, where our folder is called `consumers`, off the path.
    command = [sys.executable, "-I", "-c", BOTH.format(position=position, folder=theirs)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "user trainer\n"), done.stderr
