"""Running the examples in the docs."""

import re
import subprocess
from pathlib import Path

from tests.support import ROOT
from tests.support.project import PROGRAM


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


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


def run_console_blocks(project, text):
    """Runs each `$ ` command, and compares what a terminal would show with the lines below it."""
    if not (examples := project.folder / "examples").exists():
        examples.symlink_to(ROOT / "examples")
    place = project._place()
    place["env"]["PATH"] = f"{Path(PROGRAM).parent}:{place['env']['PATH']}"
    place["env"]["PYTHONUNBUFFERED"] = "1"  # keeps stdout and stderr in order
    both = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    steps = re.split(r"^\$ ", "".join(blocks(text, "console")), flags=re.MULTILINE)[1:]
    for command, shown in (step.split("\n", 1) for step in steps):
        done = subprocess.run(command, shell=True, encoding="utf-8", timeout=90, **both, **place)
        output = done.stdout.replace(project.name, "passengers")
        assert done.returncode == 0, output
        assert matches(shown, output), f"`{command}` printed:\n{output}\nThe page shows:\n{shown}"
    return len(steps)
