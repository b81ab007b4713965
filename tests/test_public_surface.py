"""A release may add to what is public, and never take from it. See tests/support/surface.py."""

import json
import re

import yaml

from tests.support import ROOT
from tests.support.surface import PINNED, SCHEMAS, schemas, surface


def includes(line, earlier):
    """Whether a command has kept its flags, or a function its parameters and their order."""
    (*name, details), (*earlier_name, earlier_details) = map(_name_and_details, (line, earlier))
    if name != earlier_name:
        return False
    if name[0] == "command":
        return set(earlier_details) <= set(details)
    added = details[len(earlier_details) :]
    optional = all("=" in parameter or "*" in parameter for parameter in added)
    return details[: len(earlier_details)] == earlier_details and optional


def _name_and_details(line):
    kind, name, *details = line.split()
    return kind, name, [detail.strip("(),") for detail in details if detail != "()"]


def test_all_that_is_public_is_pinned():
    assert set(surface()) <= set(PINNED.read_text().splitlines())


def test_all_that_was_ever_pinned_is_still_there():
    today = list(surface())
    for earlier in PINNED.read_text().splitlines():
        assert any(includes(line, earlier) for line in today), earlier


def test_a_lost_flag_or_a_moved_or_required_parameter_is_noticed():
    assert not includes("command init --name", "command init --name --label")
    for line in ("python f (b=1, a)", "python f (a, b)", "python f ()", "python g (a)"):
        assert not includes(line, "python f (a)")
    assert includes("python f (a, b=1)", "python f (a)")


def test_the_published_schemas_are_current():
    for name, schema in schemas().items():
        assert json.loads((SCHEMAS / f"{name}.json").read_text()) == json.loads(json.dumps(schema))


def test_the_docs_name_all_that_is_public():
    docs = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    named = set(" ".join(re.findall(r"`([^`\n]+)`", docs)).split())
    for kind, name, *details in map(str.split, surface()):
        wanted = {name.rpartition(".")[2]} - {"__init__"} if kind == "python" else {name}
        assert wanted.union(details if kind == "command" else ()) <= named


def test_the_program_and_the_chart_have_one_version(offline):
    chart = yaml.safe_load((ROOT / "deploy/chart/Chart.yaml").read_text())
    assert offline.run("--version").stdout == f"stream-nb {chart['appVersion']}\n"
