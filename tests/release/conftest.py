import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """From a pip requirement to the programs of a new environment with it and these versions."""

    def programs(requirement, *versions):
        folder = tmp_path_factory.mktemp("venv")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pins = versions or ("--constraint", ROOT / "constraints.txt")
        subprocess.run([folder / "bin/pip", "install", "--quiet", *pins, requirement], check=True)
        return folder / "bin"

    return programs
