"""The examples in the docs run, and print what the docs say."""

import doctest
import re
import subprocess
from pathlib import Path

from tests.support import ROOT
from tests.support.project import PROGRAM


def test_python_examples(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    project.start("trainer")
    project.start("scorer")
    failed, tried = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert tried > 10
    assert not failed


def run_console_blocks(project, page):
    """Each line shown under a `$ ` command must be in its output, spacing aside."""
    (project.folder / "examples").symlink_to(ROOT / "examples")
    place = project._place()
    place["env"]["PATH"] = f"{Path(PROGRAM).parent}:{place['env']['PATH']}"
    blocks = "".join(re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL))
    steps = re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]
    for command, *expected in (step.splitlines() for step in steps):
        done = subprocess.run(
            command, shell=True, capture_output=True, text=True, timeout=90, **place
        )
        assert done.returncode == 0, done.stderr
        for line in expected:
            assert " ".join(line.split()) in " ".join((done.stdout + done.stderr).split())
    return len(steps)


def test_the_tutorial(project):
    assert run_console_blocks(project, ROOT / "docs/tutorial.md") == 7
