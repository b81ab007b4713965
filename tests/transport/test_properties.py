"""[kafka.properties], and other settings that the clients must accept."""

import pytest

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.service.configuration import load_settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.settings import KafkaSettings
from tests.faults.rig import CLIENTS
from tests.support import eventually
from tests.support.project import COLOUR_SCHEMA


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"isolation.level" = "read_uncommitted"', "every committed record is read"),
        ("enable.idempotence = false", "written once"),
        ("enable_auto_commit = true", "only with their outputs"),
        ('"topic.request.required.acks" = 1', "written once"),
        ('"group.instance.id" = "a"', "fences"),
        ('"sasl.password" = "s3cret"', "use kafka.sasl_password"),
        ('"ssl.keystore.password" = "s3cret"', "admin requests"),
    ],
)
def test_properties_that_the_guarantees_rest_on_are_refused(offline, line, message):
    with pytest.raises(StreamNBError, match=message) as refused:
        load_settings(offline.configure(f"{COLOUR_SCHEMA}[kafka.properties]\n{line}"))
    assert "s3cret" not in str(refused.value)


def test_a_variable_overrides_a_property(offline, monkeypatch):
    monkeypatch.setenv("STREAM_NB_KAFKA__PROPERTIES__CLIENT_RACK", "b")
    path = offline.configure(
        f'{COLOUR_SCHEMA}[kafka.properties]\n"client.rack" = "a"\nlinger.ms = 1'
    )
    assert load_settings(path).kafka.properties == {"client.rack": "b", "linger.ms": 1}


@pytest.mark.parametrize("client", CLIENTS)
def test_properties_reach_the_client_and_a_long_session_joins(project, client):
    def connect(properties, **more):
        reach = {"bootstrap_servers": project.address, "client": client}
        return Cluster(KafkaSettings(**reach, properties=properties, **more))

    name = project.name
    project.kafka.create(name)
    properties = {"client.id": "ours", "client.rack": "a", "compression.type": "zstd"}
    properties["connections.max.idle.ms"] = 0
    with (
        connect(properties, session_timeout=600) as cluster,
        cluster.member(name, [name]) as member,
        cluster.writer(10_000, name),
    ):
        eventually(member.poll, pause=0)
        assert [member.client_id for member in project.kafka.members(name)] == ["ours"]

    for wrong in ({"client.rak": "a"}, {"linger.ms": "soon"}, {"compression.type": "zip"}):
        with (
            pytest.raises(StreamNBError, match=r"kafka\.properties") as refused,
            connect(wrong) as cluster,
        ):
            cluster.writer(10_000)
        assert not isinstance(refused.value, KafkaTrouble)
