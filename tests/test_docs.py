"""The examples in the docs run, and print what the docs say."""

import doctest
import json
import re
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest

from stream_nb.service.configuration import load_settings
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


@pytest.mark.parametrize(("page", "steps"), [("tutorial", 7), ("events", 8)])
def test_examples_with_a_broker(project, page, steps):
    assert run_console_blocks(project, ROOT / f"docs/{page}.md") == steps


def test_examples_without_a_broker(offline):
    assert run_console_blocks(offline, ROOT / "docs/configuration.md") == 4


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_examples_fit_the_published_schemas(offline):
    (configuration,), (_, prediction) = (
        blocks("configuration.md", "toml"),
        blocks("events.md", "json"),
    )
    assert load_settings(offline.configure(configuration)).model_schema.half_life == 30 * 86_400
    examples = {"configuration": tomllib.loads(configuration), "prediction": json.loads(prediction)}
    for name, example in examples.items():
        schema = json.loads((ROOT / f"docs/schemas/{name}.json").read_text())
        jsonschema.validate(example, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(example | {"attributes": 1}, schema)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
