"""A release may add to what is public, and never take from it. See tests/support/surface.py."""

import json
import re

from tests.support import ROOT
from tests.support.surface import PINNED, SCHEMAS, schemas, surface


def test_the_surface_is_as_pinned():
    assert list(surface()) == PINNED.read_text().splitlines()


def test_the_published_schemas_are_current():
    for name, schema in schemas().items():
        assert json.loads((SCHEMAS / f"{name}.json").read_text()) == json.loads(json.dumps(schema))


def test_the_docs_name_all_that_is_public():
    docs = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    named = set(" ".join(re.findall(r"`([^`\n]+)`", docs)).split())
    for kind, name, *details in map(str.split, surface()):
        wanted = {name.rpartition(".")[2]} - {"__init__"} if kind == "python" else {name}
        assert wanted.union(details if kind == "command" else ()) <= named


def test_imports_run_one_way():
    for path in [*ROOT.glob("stream_nb/**/*.py"), *ROOT.glob("consumers/**/*.py")]:
        imported = set(re.findall(r"^\s*(?:from|import) (\w+)", path.read_text(), re.MULTILINE))
        assert "consumers" not in imported or path.is_relative_to(ROOT / "consumers")
        assert not imported & {"kafka", "confluent_kafka"} or path.parent.name == "transport"
