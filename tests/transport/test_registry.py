"""The registry's client: only the answer "no such schema" may make a dead letter."""

import base64
import ssl
import time
import uuid

import pytest
import trustme
from pydantic import ValidationError

from stream_nb.common.errors import BadEvent, KafkaTrouble, StreamNBError, summarize
from stream_nb.common.times import now_in_ms
from stream_nb.transport import registry as client_module
from stream_nb.transport.registry import Registry
from stream_nb.transport.registry_settings import RegistrySettings
from tests.support.registry import MockRegistry


def client(url, **settings):
    return Registry(RegistrySettings(url=url, **settings))


def failure(client, schema_id=1, written=0):
    with pytest.raises(StreamNBError) as caught:
        client.schema(schema_id, written)
    return caught.value


class Clock:
    def __init__(self):
        self.now = time.monotonic()

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(client_module, "time", Clock())
    return client_module.time


@pytest.mark.parametrize("fault", [500, 503, 429, "hang up"])
def test_an_outage_is_trouble_and_is_not_remembered(registry, fault):
    reader, registry.failure = client(registry.url), fault
    registry.add("t", '"int"')
    assert isinstance(error := failure(reader), KafkaTrouble)
    assert registry.url in str(error)
    registry.failure = None
    assert reader.schema(1, 0).text == '"int"'


@pytest.mark.parametrize("schema_id", [1, uuid.UUID(int=1)])
def test_a_wrong_path_stops_with_its_cause(registry, schema_id):
    registry.add("t", '"int"')
    error = failure(client(f"{registry.url}/wrong"), schema_id)
    assert type(error) is StreamNBError
    assert "Check registry.url" in str(error)


def test_what_the_registry_lacks_is_a_bad_event(registry):
    registry.add("t", '"A"', references=[{"name": "A", "subject": "a/b", "version": 1}])
    reader = client(registry.url)
    errors = [failure(reader, schema_id) for schema_id in (1, 2, uuid.UUID(int=2))]
    registry.knows_guids = False
    errors.append(failure(reader, uuid.UUID(int=1)))
    assert [error.reason for error in errors] == ["unknown-schema"] * 4
    assert "no version 1 of 'a/b'" in str(errors[0])


def test_an_unknown_id_is_asked_for_again_only_if_it_may_have_come_since(registry, clock):
    reader, later = client(registry.url), now_in_ms() + 60_000
    for written in [0, later] * 100:
        assert isinstance(failure(reader, written=written), BadEvent)
    clock.sleep(6)
    assert isinstance(failure(reader), BadEvent)
    assert len(registry.requests) == 1
    registry.add("t", '"int"')
    assert reader.schema(1, later).text == '"int"'


def test_ever_new_ids_are_asked_for_at_a_limited_rate(registry, clock):
    reader, began = client(registry.url), clock.now
    for schema_id in range(200):
        assert isinstance(failure(reader, schema_id), BadEvent)
    assert clock.now - began == pytest.approx(100 / 50, abs=0.05)


def test_a_password_and_a_renewed_token(registry, tmp_path):
    registry.authorization = f"Basic {base64.b64encode('me:sécret'.encode()).decode()}"
    error = failure(client(registry.url, username="me", password="hunter2"))
    assert type(error) is StreamNBError
    assert "HTTP 401" in str(error) and "hunter2" not in str(error)
    assert client(registry.url, username="me", password="sécret").register("t", "{}", "JSON") == 1

    (file := tmp_path / "token").write_text("first\n")
    reader = client(registry.url, token_file=file)
    for token in ("first", "second"):
        file.write_text(f"{token}\n")
        registry.authorization = f"Bearer {token}"
        assert reader.schema(1, 0).kind == "JSON"
    file.write_text("hunter2\nmore")
    assert "hunter2" not in str(failure(reader))


def test_tls_with_a_client_certificate(tmp_path):
    authority, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(server)
    server.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("me").private_key_and_cert_chain_pem.write_to_path(me := tmp_path / "me")
    with MockRegistry(server) as registry:
        registry.add("t", '"int"')
        assert client(registry.url, ssl_cafile=ca, ssl_certfile=me).schema(1, 0).text == '"int"'
        assert "certificate that is not trusted" in str(failure(client(registry.url)))
        assert not isinstance(failure(client(registry.url, ssl_cafile=ca)), BadEvent)
        with pytest.raises(StreamNBError, match="must be PEM files"):
            client(registry.url, ssl_certfile=ca)


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"url": "http://me:hunter2@127.0.0.1"}, "must hold no credentials"),
        ({"url": "127.0.0.1:8081"}, "must be one URL"),
        ({"url": "http://127.0.0.1:1,http://127.0.0.1:2"}, "must be one URL"),
        ({"token": "hunter2"}, "url is missing"),
        ({"url": "http://127.0.0.1", "password": "hunter2"}, "give both"),
        ({"url": "http://127.0.0.1", "ssl_cafile": __file__}, "starts with https://"),
    ],
)
def test_settings_that_cannot_work(settings, why):
    with pytest.raises(ValidationError) as caught:
        RegistrySettings(**settings)
    assert why in summarize(caught.value)
    assert "hunter2" not in summarize(caught.value)
