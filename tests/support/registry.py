"""Schema Registries for tests: a real Apicurio, and a small mock that can fail on demand."""

import hashlib
import json
import os
import re
import subprocess
import tarfile
import tempfile
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import urlretrieve

import httpx
import pytest
from jgo.constants import MAVEN_CENTRAL_URL
from platformdirs import user_cache_path

from stream_nb.broker.node import free_port
from stream_nb.broker.runtime import find_java
from tests.support import eventually

_VERSION = "2.3.1.Final"
_APP = f"apicurio-registry-app-{_VERSION}"
_SHA_256 = "be3a1b4358cf0e4a1b11a8a4dca04ea9c25f575fb70a9fc93d3f2df0f8fbbfd8"


def find_apicurio():
    """Its jar, downloaded on first use. A bad download is never kept."""
    home = user_cache_path("stream-nb", ensure_exists=True) / _APP
    if not home.is_dir():
        remote = os.environ.get("STREAM_NB_MAVEN_REPOSITORY", MAVEN_CENTRAL_URL).rstrip("/")
        url = f"{remote}/io/apicurio/apicurio-registry-app/{_VERSION}/{_APP}-all.tar.gz"
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            archive, draft = Path(scratch, "archive"), Path(scratch, "draft")
            urlretrieve(url, archive)
            assert hashlib.sha256(archive.read_bytes()).hexdigest() == _SHA_256
            with tarfile.open(archive) as files:
                files.extraction_filter = getattr(tarfile, "data_filter", None)  # 3.11.4 and up
                files.extractall(draft)
            if not home.is_dir():  # another process may have been quicker
                draft.rename(home)
    return home / f"{_APP}-runner.jar"


@contextmanager
def running_apicurio(folder):
    """Yields the URL of its Confluent API. It keeps its schemas in memory."""
    port, log = free_port(), folder / "apicurio.log"
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    options = ["-Xmx400m", "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    with log.open("w") as output:
        command = [find_java(), *options, "-jar", find_apicurio()]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)

    def ready():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/subjects", trust_env=False).is_success

    try:
        eventually(ready, 120)
        yield url
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def apicurio(tmp_path):
    with running_apicurio(tmp_path) as url:
        yield url


@pytest.fixture
def registry():
    with MockRegistry() as mock:
        yield mock


class MockRegistry:
    """`with MockRegistry() as registry:` serves Confluent's API at `registry.url`."""

    def __init__(self, tls=None):
        self.schemas = []  # the id of each is its position plus one
        self.subjects = {}  # the ids of their versions
        self.requests = []
        self.failure = None  # an HTTP status to answer with, or "hang up"
        self.authorization = None  # the header to demand
        self.knows_guids = True
        self.headers = {}  # of the latest request
        self.quirk = lambda path, query: None  # may give a status and an answer of its own
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, subject, schema, kind="AVRO", references=()):
        """Registers a schema, given as text or as JSON values, and returns its id."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        entry = {"schema": text, "references": list(references)}
        entry |= {} if kind == "AVRO" else {"schemaType": kind}
        if entry not in self.schemas:
            self.schemas.append(entry)
        schema_id = self.schemas.index(entry) + 1
        if schema_id not in self.subjects.setdefault(subject, []):
            self.subjects[subject].append(schema_id)
        return schema_id

    def answer(self, path, body):
        if found := re.fullmatch(r"/schemas/ids/(-?\d+)", path):
            return self._schema(int(found[1]))
        if (found := re.fullmatch(r"/schemas/guids/(.+)", path)) and self.knows_guids:
            return self._schema(uuid.UUID(found[1]).int)
        if found := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+|latest)", path):
            ids = self.subjects.get(unquote(found[1]), [])
            version = len(ids) if found[2] == "latest" else int(found[2])
            if not 0 < version <= len(ids):
                return 404, {"error_code": 40402, "message": "Version not found."}
            return self._schema(ids[version - 1], unquote(found[1]))
        if body and (found := re.fullmatch(r"/subjects/([^/]+)(/versions)?", path)):
            kind, references = body.get("schemaType") or "AVRO", body.get("references") or ()
            subject = unquote(found[1])
            return self._schema(self.add(subject, body["schema"], kind, references), subject)
        if path == "/schemas/types":
            return 200, ["AVRO", "JSON", "PROTOBUF"]
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _schema(self, schema_id, subject=None):
        if not 0 < schema_id <= len(self.schemas):
            return 404, {"error_code": 40403, "message": "Schema not found"}
        names = {"id": schema_id, "guid": str(uuid.UUID(int=schema_id))}
        if subject:
            names |= {"subject": subject, "version": self.subjects[subject].index(schema_id) + 1}
        return 200, self.schemas[schema_id - 1] | names


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server.registry
        registry.requests.append(self.path)
        registry.headers, url = self.headers, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if registry.failure == "hang up":
            return
        allowed = registry.authorization in (None, self.headers.get("Authorization"))
        if status := registry.failure or (None if allowed else 401):
            answer = {"error_code": status, "message": "As the test asked"}
        elif quirk := registry.quirk(unquote(url.path), dict(parse_qsl(url.query))):
            status, answer = quirk
        else:
            status, answer = registry.answer(url.path, json.loads(body or "null"))
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
