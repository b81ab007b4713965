"""TLS, mutual TLS, SASL, OAuth and ACLs, against a broker of this test's own."""

import json
import os
import time
from contextlib import ExitStack, suppress
from functools import partial

import pytest
import trustme
from confluent_kafka import admin
from cryptography.hazmat.primitives import serialization

from stream_nb.broker.node import HOST, Node, free_port
from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Committed, Output, Partition
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.settings import KafkaSettings
from tests.faults.rig import CLIENTS
from tests.support import eventually
from tests.support.identity import AUDIENCE, IdentityProvider
from tests.support.project import COLOUR_SCHEMA, MODEL_F, Project

SECRET = "s3cret-word"
LISTENERS = {"PLAINTEXT": "PLAINTEXT", "TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}


def private_key(certificate, encryption):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
    )


def secured_node(folder, ports):
    authority = trustme.CA()
    server, client = authority.issue_cert(HOST), authority.issue_cert("client")
    locked = serialization.BestAvailableEncryption(SECRET.encode())
    for name, content in {
        "ca.pem": authority.cert_pem.bytes(),
        "server.pem": private_key(server, serialization.NoEncryption())
        + server.cert_chain_pems[0].bytes(),
        "client.pem": client.cert_chain_pems[0].bytes(),
        "client.key": private_key(client, locked),
        "secret.txt": f"{SECRET}\n".encode(),
    }.items():
        (folder / name).write_bytes(content)
    sasl, login = "listener.name.sasl", "org.apache.kafka.common.security"
    protocols = LISTENERS | {"CONTROLLER": "PLAINTEXT"}
    properties = {
        "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "controller.quorum.voters": f"1@{HOST}:{ports['CONTROLLER']}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:^.*$/ANONYMOUS/",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        f"{sasl}.oauthbearer.sasl.jaas.config": f"{login}.oauthbearer.OAuthBearerLoginModule "
        'required unsecuredLoginStringClaim_sub="unused";',
        f"{sasl}.oauthbearer.sasl.server.callback.handler.class": f"{login}.oauthbearer."
        "OAuthBearerValidatorCallbackHandler",
        # With this, a connection is closed if it is used after its token has expired.
        f"{sasl}.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "sasl.oauthbearer.jwks.endpoint.url": (folder / "jwks.json").as_uri(),
        "sasl.oauthbearer.expected.audience": AUDIENCE,
        "sasl.oauthbearer.expected.issuer": "test",
        "sasl.oauthbearer.clock.skew.seconds": 0,
        f"{sasl}.plain.sasl.jaas.config": f"{login}.plain.PlainLoginModule required "
        f'user_nb="{SECRET}";',
        f"{sasl}.scram-sha-512.sasl.jaas.config": f"{login}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    return Node(folder / "broker", ports["PLAINTEXT"], properties)


def grant_the_documented_acls(project):
    kinds, may = admin.ResourceType, admin.AclOperation
    grants = [
        (kinds.TOPIC, may.READ),
        (kinds.TOPIC, may.WRITE),
        (kinds.TOPIC, may.DESCRIBE_CONFIGS),
        (kinds.TOPIC, may.DELETE),
        (kinds.GROUP, may.READ),
        (kinds.TRANSACTIONAL_ID, may.WRITE),
    ]
    prefix, allow = admin.ResourcePatternType.PREFIXED, admin.AclPermissionType.ALLOW
    queue = project.topic("joiner-queue")
    acls = [
        admin.AclBinding(
            k, queue if op == may.DELETE else project.name, prefix, "User:nb", "*", op, allow
        )
        for k, op in grants
    ]
    scram = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
    user = admin.UserScramCredentialUpsertion("nb", scram, SECRET.encode())
    client = project.kafka.admin
    for done in (client.create_acls(acls) | client.alter_user_scram_credentials([user])).values():
        done.result()


@pytest.fixture
def secured(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    ports = {name: free_port() for name in (*LISTENERS, "CONTROLLER")}
    node, identity, jwks = secured_node(tmp_path, ports), IdentityProvider(), tmp_path / "jwks.json"
    jwks.write_text(identity.jwks())
    allowed = f" -Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={jwks.as_uri()}"
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", os.environ["JAVA_TOOL_OPTIONS"] + allowed)
    with node.running(), identity.serving(), Project(tmp_path, node.address) as project:
        project.configure(COLOUR_SCHEMA)
        grant_the_documented_acls(project)
        yield project, ports, identity


@pytest.mark.slow
def test_secured_clusters(secured, subtests):
    """One test, so that parallel workers do not each start this broker."""
    for check in (tokens_are_renewed, the_services_log_in):
        with subtests.test(check.__name__):
            check(*secured)


def _have_reported_their_errors(member, reader):
    """Those of an outage wait in each consumer's queue until it is polled."""
    with suppress(KafkaTrouble):
        return reader.poll(0.5, 10) == [] and member.poll()


def tokens_are_renewed(project, ports, identity):
    """Clients that nobody polls outlive their tokens, and an outage of the endpoint passes."""
    identity.life = 4
    login = identity.settings | {
        "bootstrap_servers": f"{HOST}:{ports['SASL']}",
        "security_protocol": "SASL_SSL",
        "ssl_cafile": project.folder / "ca.pem",
        "oauth_extensions": {"logicalCluster": "lkc-1"},
    }
    with ExitStack() as opened:

        def connect(client, topic):
            project.kafka.create(topic)
            cluster = opened.enter_context(Cluster(KafkaSettings(client=client, **login)))
            member = opened.enter_context(cluster.member(topic, [topic]))
            writer = opened.enter_context(cluster.writer(10_000, topic))
            reader = opened.enter_context(cluster.reader({Partition(topic, 0): 0}))
            return topic, cluster, member, writer, reader

        clients = {client: connect(client, project.topic(client)) for client in CLIENTS}

        def commit_and_read(value):
            for topic, cluster, member, writer, reader in clients.values():
                assignment = eventually(member.poll, pause=0)
                writer.begin()
                writer.send([Output(topic, None, value)])
                writer.commit({Partition(topic, 0): Committed(1, "")}, assignment)
                assert [r.value for r in eventually(partial(reader.poll, 0.1, 10))] == [value]
                assert topic in cluster.topics([topic])

        commit_and_read(b"first")
        issued = len(identity.forms)
        time.sleep(identity.life + 1.5)
        commit_and_read(b"renewed")
        assert len(identity.forms) >= issued + len(CLIENTS)

        identity.answer = (503, {})
        time.sleep(identity.life + 1.5)
        with pytest.raises(KafkaTrouble, match="answered 503"):
            Cluster(KafkaSettings(**login))
        identity.answer, identity.life = None, 600
        time.sleep(1)  # for which a failure is remembered
        # This client's producer may time out now, and a service then replaces its clients.
        clients["kafka-python"] = connect("kafka-python", project.topic("replaced"))
        _, _, member, _, reader = clients["confluent"]
        eventually(partial(_have_reported_their_errors, member, reader))
        commit_and_read(b"after the outage")

        project.kafka.create("not-granted")
        with pytest.raises(StreamNBError, match=r"not-granted\. Grant DescribeConfigs"):
            clients["confluent"][1].config("not-granted")

    identity.answer = (200, {"access_token": IdentityProvider().token(60)[0]})
    with pytest.raises(StreamNBError, match="Check the credentials"):
        Cluster(KafkaSettings(**login, oauth_scope="another"))
    identity.answer = None


def the_services_log_in(project, ports, identity):
    plain = dict(project.env)

    def use(listener, **settings):
        project.env = plain | {"STREAM_NB_BOOTSTRAP_SERVERS": f"{HOST}:{ports[listener]}"}
        project.set_kafka(security_protocol=LISTENERS[listener], ssl_cafile="ca.pem", **settings)

    use("SASL", sasl_username="nb", sasl_password=SECRET)
    assert "Have it created" in project.run("trainer", status=1).stderr

    for role in ("model", "joiner-state", "joiner-progress"):
        project.kafka.create(project.topic(role), cleanup_policy="compact")
    for role in (
        "labeled",
        "unlabeled",
        "predictions",
        "dead-letters",
        "labels",
        "joiner-queue",
    ):
        project.kafka.create(project.topic(role))
    events = "\n".join(map(json.dumps, MODEL_F))
    for client in CLIENTS:
        use("TLS", client=client)
        project.run("replay", "-", stdin=events)
        key = {"ssl_keyfile": "client.key", "ssl_password": SECRET}
        use("MUTUAL", client=client, ssl_certfile="client.pem", **key)
        project.run("replay", "-", "--unlabeled", stdin=events)
        for role, mechanism in (("trainer", "PLAIN"), ("scorer", "SCRAM-SHA-512")):
            login = {"sasl_username": "nb", "sasl_password_file": "secret.txt"}
            use("SASL", client=client, sasl_mechanism=mechanism, **login)
            assert project.start(role, "--until-idle").wait() == 0
    token, expires = identity.token(600)
    project.write("tokens.py", f"def as_msk(): return {token!r}, {expires * 1000}")
    use("SASL", sasl_mechanism="OAUTHBEARER", oauth_token_function="tokens:as_msk")
    joiner = project.start("joiner", "--until-idle")
    use("SASL", sasl_username="nb", sasl_password="wrong-" + SECRET)
    wrong_password = project.start("trainer")
    use("MUTUAL")
    no_certificate = project.start("trainer")
    use("SASL", **identity.settings)
    assert "8 predictions recomputed" in project.run("verify").stdout

    assert joiner.wait() == 0
    assert "warning: The queue" not in joiner.log
    assert wrong_password.wait() == no_certificate.wait() == 1
    assert "Check the credentials" in wrong_password.log
    assert not any(SECRET in service.log for service in project.services)
