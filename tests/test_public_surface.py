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
