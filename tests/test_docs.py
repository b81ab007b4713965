"""The examples in the docs run, and print what the docs say."""

import doctest
import json
import re
import shlex
import signal
import subprocess
import tomllib
from pathlib import Path

import httpx
import jsonschema
import pytest

from stream_nb.broker.node import free_port
from stream_nb.service.configuration import load_settings
from tests.support import ROOT, eventually
from tests.support.project import PROGRAM

README = (ROOT / "README.md").read_text()


def test_python_examples(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    project.start("trainer")
    project.start("scorer")
    failed, tried = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert tried > 10
    assert not failed


def matches(shown, output):
    """Whether the lines shown are the whole output, in order. Spaces at line ends do not count.

    A line that is only `...` stands for any number of lines, and `...` within a line for any
    text on that line.
    """
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in map(str.rstrip, shown.splitlines())
    )
    return bool(
        re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in output.splitlines()))
    )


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


def run_console_blocks(project, page):
    """Runs each `$ ` command, and compares what a terminal would show with the lines below it."""
    (project.folder / "examples").symlink_to(ROOT / "examples")
    place = project._place()
    place["env"]["PATH"] = f"{Path(PROGRAM).parent}:{place['env']['PATH']}"
    place["env"]["PYTHONUNBUFFERED"] = "1"  # keeps stdout and stderr in order
    both = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    blocks = "".join(re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL))
    steps = re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]
    for command, shown in (step.split("\n", 1) for step in steps):
        done = subprocess.run(command, shell=True, encoding="utf-8", timeout=90, **both, **place)
        output = done.stdout.replace(project.name, "passengers")
        assert done.returncode == 0, output
        assert matches(shown, output), f"`{command}` printed:\n{output}\nThe page shows:\n{shown}"
    return len(steps)


def test_a_page_with_a_partial_line_fails(offline):
    page = offline.write("page.md", "```console\n$ echo 'yes (96.6%)'\nyes\n```\n")
    with pytest.raises(AssertionError, match="The page shows"):
        run_console_blocks(offline, Path(page))


@pytest.mark.parametrize(("page", "steps"), [("tutorial", 7), ("events", 8)])
def test_examples_with_a_broker(project, page, steps):
    assert run_console_blocks(project, ROOT / f"docs/{page}.md") == steps


def test_examples_without_a_broker(offline):
    assert run_console_blocks(offline, ROOT / "docs/configuration.md") == 4


def test_every_page_with_console_blocks_is_run():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    with_blocks = {page.stem for page in pages if "```console" in page.read_text()}
    assert with_blocks == {"tutorial", "events", "configuration"}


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


def test_the_commands_of_the_readme(offline):
    terminal = Terminal(offline)
    broker = terminal.start("./run broker").wait_for("Kafka is ready")
    trainer, scorer = terminal.start("./run trainer"), terminal.start("./run scorer")
    assert "Sent 1000 events" in terminal.run("./run replay examples/passengers.csv --rows 1:")
    page = terminal.start("./run dashboard").wait_for("The page is at")

    def learned():
        status = httpx.get(f"http://127.0.0.1:{terminal.page_port}/api/status", trust_env=False)
        return (status.json().get("model") or {}).get("events")

    eventually(lambda: learned() == 1000)
    replay = terminal.start("./run replay")
    watch = terminal.start("./run watch").wait_for("p1001\tno\t91.4%")
    assert terminal.run("./run predict").startswith("yes (")
    replay.stop(signal.SIGINT)  # at its --rate, the rest would take a quarter of a minute
    for service in (watch, page, scorer, trainer, broker):
        assert service.stop(signal.SIGINT) == 0, service.log

    rows = [f"{'free' if n % 3 else 'pro'},{n % 7},{'yes' if n % 5 else 'no'}" for n in range(60)]
    offline.write("customers.csv", "\n".join(["plan,calls,churned", *rows]))
    terminal.run("./run init")
    assert load_settings(offline.folder / "stream-nb.toml").label == "churned"
    assert "60 events, each predicted before it was learned." in terminal.run("./run evaluate")

    # tests/consumers/cli/test_demo.py runs the first, and the second runs this test.
    assert terminal.not_run == {"./run demo", "./run test"}


def test_a_new_command_in_the_readme_is_found():
    added = "Try `./run\nstatus`.\n\n```sh\n./run verify    # audits\n\nmake all\n```\n"
    found = commands_in(README + added) - commands_in(README)
    assert found == {"./run status", "./run verify", "make all"}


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
            assert anchor in [heading.lower().replace(" ", "-").rstrip("?") for heading in headings]
