"""A PostgreSQL server of its own, on loopback, with logical replication."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from stream_nb.broker.node import HOST, free_port
from stream_nb.broker.processes import child
from tests.support import eventually

USER = "postgres"


def find_programs():
    """Debian keeps the server's programs off the PATH."""
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in [*on_path, *Path("/usr/lib/postgresql").glob("*/bin/initdb")]:
        return initdb.parent
    raise SystemExit("This run needs PostgreSQL. Install `postgresql` from Debian or conda-forge.")


class Postgres:
    def __init__(self):
        self.programs, self.port = find_programs(), free_port()
        self._address = ["-h", HOST, "-p", str(self.port), "-U", USER]

    @contextmanager
    def running(self, log_file):
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        with tempfile.TemporaryDirectory() as data, log_file.open("wb") as log:
            if owner:
                shutil.chown(data, **owner)
            options = {"stdout": log, "stderr": log, "cwd": data, **owner}
            initdb = [self.programs / "initdb", "-D", data, "-U", USER, "--auth=trust"]
            subprocess.run([*initdb, "--no-sync", "--no-locale", "-EUTF8"], check=True, **options)
            server = [self.programs / "postgres", "-D", data, "-h", HOST, "-p", str(self.port)]
            with child([*server, "-k", "", "-c", "wal_level=logical"], **options) as process:
                ready = [self.programs / "pg_isready", "-q", *self._address]
                eventually(lambda: subprocess.run(ready).returncode == 0)
                try:
                    yield self
                finally:
                    process.send_signal(signal.SIGINT)  # SIGTERM would wait for its clients

    def execute(self, sql):
        psql = [self.programs / "psql", *self._address, "-XqAt", "-v", "ON_ERROR_STOP=1"]
        return subprocess.run(psql, input=sql, text=True, stdout=subprocess.PIPE, check=True).stdout

    def rows(self, query):
        found = self.execute(f"SELECT coalesce(json_agg(q), '[]') FROM ({query}) q")
        return [tuple(row.values()) for row in json.loads(found)]
