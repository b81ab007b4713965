"""The examples in the docs run, and print what the docs say."""

import doctest
import json
import re
import shlex
import signal
import tomllib
from pathlib import Path

import httpx
import jsonschema
import pytest

from stream_nb.broker.node import free_port
from stream_nb.service.configuration import load_settings
from tests.support import ROOT, eventually
from tests.support.docs import blocks, matches, page, run_console_blocks
from tests.support.project import PROGRAM

README = (ROOT / "README.md").read_text()


@pytest.mark.slow
def test_python_examples(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    project.start("trainer")
    project.start("scorer")
    failed, tried = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert tried > 10
    assert not failed


@pytest.mark.parametrize(
    ("shown", "right"),
    [
        pytest.param("yes (96.6%)\n\nprior 0.4\nsex 0.6", True, id="everything"),
        pytest.param("yes (96.6%)\n...", True, id="the rest left out"),
        pytest.param("...\nyes (...)\n...\nsex 0.6\n...", True, id="a part that varies"),
        pytest.param("yes\n...", False, id="the start of a line"),
        pytest.param("...\n0.6", False, id="the end of a line"),
        pytest.param("yes (96.7%)\n...", False, id="a wrong line"),
        pytest.param("...\nsex 0.6\n...\nprior 0.4\n...", False, id="the wrong order"),
        pytest.param("yes (96.6%)\n\nsex 0.6", False, id="a line left out unmarked"),
        pytest.param("yes (96.6%)", False, id="the rest left out unmarked"),
        pytest.param("yes ... 0.6", False, id="dots within a line that span lines"),
        pytest.param("yes (9..6%)\n...", False, id="dots as a regular expression"),
        pytest.param("", False, id="nothing"),
    ],
)
def test_output_is_compared_by_whole_lines(shown, right):
    assert matches(shown, "yes (96.6%)\n  \nprior 0.4  \nsex 0.6\n") == right


def test_a_page_with_a_partial_line_fails(offline):
    with pytest.raises(AssertionError, match="The page shows"):
        run_console_blocks(offline, "```console\n$ echo 'yes (96.6%)'\nyes\n```\n")


@pytest.mark.parametrize(("name", "steps"), [("tutorial", 7), ("events", 8)])
@pytest.mark.slow
def test_examples_with_a_broker(project, name, steps):
    assert run_console_blocks(project, page(name)) == steps


def test_examples_without_a_broker(offline):
    Path(offline.write("run", f'#!/bin/sh\nexec {shlex.quote(PROGRAM)} "$@"')).chmod(0o755)
    assert run_console_blocks(offline, README) == 3


def test_every_page_with_console_blocks_is_run():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    with_blocks = {file.stem for file in pages if "```console" in file.read_text()}
    assert with_blocks == {"README", "tutorial", "events", "how-to"}


def commands_in(text):
    """The lines of the shell blocks without their comments, and `./run ...` within sentences."""
    lines = "".join(re.findall(r"```(?:sh|bash|shell)\n(.*?)```", text, re.DOTALL)).splitlines()
    inline = re.findall(r"`((?:\./run|stream-nb)\s[^`]+)`", text)
    return {" ".join(line.partition(" #")[0].split()) for line in lines + inline} - {""}


class Terminal:
    """Runs the README's commands in a shell, and keeps track of those that were not run.

    `./run` is the installed program. It only adds a port to the two commands that would listen on
    a default one, and a data folder to the broker.
    """

    def __init__(self, project):
        self.not_run = commands_in(README)
        self._project, broker_port, self.page_port = project, free_port(), free_port()
        project.env["STREAM_NB_BOOTSTRAP_SERVERS"] = f"127.0.0.1:{broker_port}"
        del project.env["STREAM_NB_NAME"]
        (project.folder / "examples").symlink_to(ROOT / "examples")
        script = f"""#!/bin/sh
            case $1 in
            broker) set -- "$@" --port {broker_port} --data broker-data ;;
            dashboard) set -- "$@" --port {self.page_port} ;;
            esac
            exec {shlex.quote(PROGRAM)} "$@"
        """
        Path(project.write("run", script)).chmod(0o755)

    def start(self, beginning):
        """Starts the one command of the README that begins so."""
        (command,) = [command for command in self.not_run if command.startswith(beginning)]
        self.not_run.remove(command)
        return self._project.start(f"exec {command}", program=("sh", "-c"))

    def run(self, beginning):
        process = self.start(beginning)
        assert process.wait() == 0, process.log
        return process.log


@pytest.mark.slow
def test_the_commands_of_the_readme(offline):
    terminal = Terminal(offline)
    broker = terminal.start("./run broker").wait_for("Kafka is ready")
    trainer, scorer = terminal.start("./run trainer"), terminal.start("./run scorer")
    assert "Sent 1000 events" in terminal.run("./run replay examples/passengers.csv --rows 1:")
    server = terminal.start("./run dashboard").wait_for("The page is at")

    def learned():
        status = httpx.get(f"http://127.0.0.1:{terminal.page_port}/api/status", trust_env=False)
        return (status.json().get("model") or {}).get("events")

    eventually(lambda: learned() == 1000)
    replay = terminal.start("./run replay")
    watch = terminal.start("./run watch").wait_for("p1001\tno\t91.4%")
    replay.stop(signal.SIGINT)  # at its --rate, the rest would take a quarter of a minute
    for service in (watch, server, scorer, trainer, broker):
        assert service.stop(signal.SIGINT) == 0, service.log

    # tests/consumers/cli/test_demo.py runs the first, and the second runs this test.
    assert terminal.not_run == {"./run demo", "./run test"}


def test_a_new_command_in_the_readme_is_found():
    added = "Try `./run\nstatus`.\n\n```sh\n./run verify    # audits\n\nmake all\n```\n"
    found = commands_in(README + added) - commands_in(README)
    assert found == {"./run status", "./run verify", "make all"}


def test_examples_fit_the_published_schemas(offline):
    (configuration,), (_, prediction) = (
        blocks(page("configuration"), "toml"),
        blocks(page("events"), "json"),
    )
    assert load_settings(offline.configure(configuration)).model_schema.half_life == 30 * 86_400
    examples = {"configuration": tomllib.loads(configuration), "prediction": json.loads(prediction)}
    for name, example in examples.items():
        schema = json.loads((ROOT / f"docs/schemas/{name}.json").read_text())
        jsonschema.validate(example, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(example | {"attributes": 1}, schema)


@pytest.mark.parametrize(
    "file", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text()):
        target = file.parent / path if path else file
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-").rstrip("?") for heading in headings]
