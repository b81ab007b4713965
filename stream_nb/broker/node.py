"""One Kafka node in KRaft mode, broker and controller at once, on loopback."""

import base64
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from stream_nb.broker.processes import child
from stream_nb.broker.runtime import find_jars, find_java
from stream_nb.common.errors import StreamNBError

HOST = "127.0.0.1"
_START_SECONDS = 120
_JAVA_OPTIONS = ("-Xmx768m", "-XX:+UseSerialGC", "-Dlog4j2.level=WARN")
_SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 16 * 2**20,
    "log.retention.ms": -1,  # a user's producer may be the one that creates the labelled topic
}


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def new_cluster_id() -> str:
    return base64.b64encode(uuid.uuid4().bytes, altchars=b"AB").decode().rstrip("=")


class Node:
    """A Kafka node whose data stays in `folder` across restarts. `properties` override settings."""

    def __init__(
        self,
        folder: Path,
        port: int,
        properties: Mapping[str, object] | None = None,
        cluster_id: str | None = None,
    ) -> None:
        self.folder, self.port = folder.resolve(), port
        self.address = f"{HOST}:{port}"
        self.log_file = self.folder / "broker.log"
        self._overrides = properties or {}
        self._cluster_id = cluster_id or new_cluster_id()

    @contextmanager
    def running(self) -> Iterator["subprocess.Popen[bytes]"]:
        with self.launched() as process:
            self.wait_until_ready(process)
            yield process

    @contextmanager
    def launched(self) -> Iterator["subprocess.Popen[bytes]"]:
        self._require_free_port()
        java = [find_java(), *_JAVA_OPTIONS, "-cp", str(find_jars() / "*")]
        properties = self._write_properties()
        with self.log_file.open("wb") as log:
            output = {"stdout": log, "stderr": log}
            if not (self.folder / "kafka" / "meta.properties").exists():
                tool = ["kafka.tools.StorageTool", "format", "-t", self._cluster_id, "-c"]
                with child([*java, *tool, properties], **output) as formatting:
                    if formatting.wait():
                        raise self.failure("could not prepare its data folder")
            with child([*java, "kafka.Kafka", properties], **output) as process:
                yield process

    def wait_until_ready(self, process: "subprocess.Popen[bytes]") -> None:
        """Wait for the port to open, which Kafka does only when it can serve."""
        deadline = time.monotonic() + _START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, self.port)) == 0:
                    return
            time.sleep(0.1)
        raise self.failure("did not start")

    def failure(self, what: str) -> StreamNBError:
        log = self.log_file.read_text(errors="replace")
        if "Failed to acquire lock" in log:
            return StreamNBError(
                f"Another broker is using {self.folder}. Stop it, or choose a folder with --data."
            )
        causes = [line for line in log.splitlines() if "Exception" in line or "Error" in line]
        cause = f" ({causes[-1][:300]})" if causes else ""
        return StreamNBError(f"Kafka {what}{cause}. Its log is {self.log_file}")

    def _require_free_port(self) -> None:
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError as error:
            raise StreamNBError(
                f"Port {self.port} is in use or not allowed ({os.strerror(error.errno or 0)}). "
                "Stop what is using it, or choose another with --port."
            ) from None

    def _write_properties(self) -> str:
        controller = f"{HOST}:{free_port()}"
        properties = {
            **_SINGLE_NODE,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": (self.folder / "kafka").as_posix(),
            **self._overrides,
        }
        text = "".join(f"{key}={value}\n" for key, value in properties.items())
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / "server.properties"
        # Java reads this file as Latin-1, with \u escapes for the rest.
        path.write_bytes(text.encode("raw_unicode_escape"))
        return str(path)
