import os
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PASSENGERS = str(ROOT / "examples" / "passengers.csv")


def eventually(condition, seconds=60, pause=0.1):
    """The first true result of `condition`. The bound only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return result


def require(found, what):
    """Skip for want of an optional program, except in CI, which skips nothing."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found
