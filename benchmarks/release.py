"""A release from the git history, run on today's libraries so that only our code differs."""

import subprocess
from functools import cache

from tests.support import ROOT

BASELINE = "38fa999"  # 1.2


@cache
def launcher(folder, revision):
    """What goes before a Python command to make it import that release. None is today's code."""
    if revision is None:
        return ()
    (tree := folder / "release").mkdir()
    packages = ("stream_nb", "consumers")
    archive = subprocess.check_output(["git", "archive", revision, *packages], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=tree, check=True)
    (tree / "consumers").rename(tree / "stream_nb_consumers")
    return "env", f"PYTHONPATH={tree}"
