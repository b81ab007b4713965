"""TLS, mutual TLS, SASL and ACLs, against a broker of this test's own."""

import json

import trustme
from confluent_kafka import admin
from cryptography.hazmat.primitives import serialization

from stream_nb.broker.node import HOST, Node, free_port
from tests.faults.rig import CLIENTS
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
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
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


def test_secured_clusters(tmp_path):
    ports = {name: free_port() for name in (*LISTENERS, "CONTROLLER")}
    node = secured_node(tmp_path, ports)
    with node.running(), Project(tmp_path, node.address) as project:
        project.configure(COLOUR_SCHEMA)
        grant_the_documented_acls(project)
        plain = dict(project.env)

        def use(listener, **settings):
            project.env = plain | {"STREAM_NB_BOOTSTRAP_SERVERS": f"{HOST}:{ports[listener]}"}
            project.set_kafka(
                security_protocol=LISTENERS[listener], ssl_cafile="ca.pem", **settings
            )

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
        last, joiner = dict(project.env), project.start("joiner", "--until-idle")
        use("SASL", sasl_username="nb", sasl_password="wrong-" + SECRET)
        wrong_password = project.start("trainer")
        use("MUTUAL")
        no_certificate = project.start("trainer")
        project.env = last
        assert "8 predictions recomputed" in project.run("verify").stdout

        assert joiner.wait() == 0
        assert "warning: The queue" not in joiner.log
        assert wrong_password.wait() == no_certificate.wait() == 1
        assert "Check the credentials" in wrong_password.log
        assert not any(SECRET in service.log for service in project.services)
