import pytest

from tests.faults.rig import CLIENTS
from tests.faults.workload import PLAIN_SCHEMA


@pytest.fixture(params=CLIENTS)
def rigged(project, request):
    """A project on each client in turn, with timeouts short enough for faults to be quick."""
    project.configure(PLAIN_SCHEMA)
    project.set_kafka(client=request.param, session_timeout=2, transaction_timeout=3)
    return project
