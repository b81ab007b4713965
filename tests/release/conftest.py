import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """From a pip requirement to the programs of a new environment that has it."""

    def programs(requirement):
        folder = tmp_path_factory.mktemp("venv")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
        subprocess.run([*pip, requirement], check=True)
        return folder / "bin"

    return programs
