"""`serve` through a restart of its own, and through one of a broker."""

import json
import socket
import threading
from collections import Counter
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count

import pytest
from confluent_kafka.admin import NewTopic

from stream_nb.broker.node import Node, free_port, new_cluster_id
from tests.deploy import program
from tests.support import eventually
from tests.support.project import COLOUR_SCHEMA, MODEL_F, Project
from tests.support.web import Server

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    upstream serve { %s keepalive 32; }
    server {
        listen 127.0.0.1:%d;
        keepalive_requests 1000000;
        location / {
            proxy_pass http://serve;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_set_header Host 127.0.0.1;
        }
    }
}
"""


@contextmanager
def calling(port):
    """32 callers that keep their connections. It yields each call's outcome, by its id."""
    outcomes, ids, ending = {}, count(), threading.Event()

    def keep_calling():
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        while not ending.is_set():
            name = next(ids)
            try:
                connection.request(
                    "POST", "/predict", json.dumps({"id": name, "colour": "red"}).encode()
                )
                response = connection.getresponse()
                body = response.read()
                outcomes[name] = json.loads(body)["recorded"] if response.status == 200 else body
            except ConnectionRefusedError:  # Nothing was sent, so the caller can go elsewhere.
                return
            except OSError as error:
                outcomes[name] = repr(error)
                connection.close()

    callers = [threading.Thread(target=keep_calling) for _ in range(32)]
    for caller in callers:
        caller.start()
    try:
        yield outcomes
    finally:
        ending.set()
        for caller in callers:
            caller.join()


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def more_calls(outcomes):
    before = len(outcomes)
    eventually(lambda: len(outcomes) > before + 500)


def assert_all_recorded(project, outcomes):
    assert {outcome for outcome in outcomes.values() if not isinstance(outcome, bool)} == set()
    assert Counter(found["id"] for found in project.predictions()) == Counter(outcomes.keys())


@pytest.mark.slow
@pytest.mark.parametrize("client", ["confluent", "kafka-python"])
def test_sigterm_resets_no_call_of_keep_alive_callers(colours, client):
    colours.train(MODEL_F)
    colours.set_kafka(client=client)
    server = Server(colours, "serve", "--port").ready()
    with calling(server.port) as outcomes:
        more_calls(outcomes)
        assert server.service.stop() == 0
    assert_all_recorded(colours, outcomes)


@pytest.mark.slow
def test_a_rolling_restart_behind_nginx_loses_no_call(colours):
    colours.train(MODEL_F)
    servers, port = [Server(colours, "serve", "--port").ready() for _ in range(2)], free_port()
    upstreams = "".join(f"server 127.0.0.1:{server.port} max_fails=0;" for server in servers)
    config = colours.write("nginx.conf", NGINX % (upstreams, port))
    options = ["-p", colours.folder, "-c", config, "-e", "stderr"]
    nginx = colours.start(*options, program=[program("nginx")])
    eventually(lambda: is_listening(port))
    with calling(port) as outcomes:
        for server in servers * 2:
            more_calls(outcomes)
            assert server.service.stop() == 0
            server.service = server.start()
            server.ready()
        more_calls(outcomes)
    # A refused connection is tried at the other server. Any other error names a lost call's cause.
    assert [line for line in nginx.log.splitlines() if "Connection refused" not in line] == []
    assert_all_recorded(colours, outcomes)


@pytest.mark.slow
@pytest.mark.parametrize("client", ["confluent", "kafka-python"])
def test_an_offline_partition_holds_up_only_its_own_predictions(tmp_path, client):
    controller, cluster_id, ports = (
        f"127.0.0.1:{free_port()}",
        new_cluster_id(),
        (free_port(), free_port()),
    )
    shared = {"controller.quorum.voters": f"1@{controller}"}
    first = shared | {"listeners": f"PLAINTEXT://127.0.0.1:{ports[0]},CONTROLLER://{controller}"}
    second = shared | {"node.id": 2, "process.roles": "broker"}
    second["listeners"] = f"PLAINTEXT://127.0.0.1:{ports[1]}"
    staying = Node(tmp_path / "1", ports[0], first, cluster_id)
    leaving = Node(tmp_path / "2", ports[1], second, cluster_id)
    with staying.running(), Project(tmp_path, staying.address) as project:
        project.configure(COLOUR_SCHEMA)
        project.set_kafka(client=client, transaction_timeout=1)
        project.train(MODEL_F)
        with leaving.running():
            topic = NewTopic(name := project.topic("predictions"), 2, replica_assignment=[[1], [2]])
            project.kafka.admin.create_topics([topic])[name].result()
            server = Server(project, "serve", "--port").ready()

        def call(ids):
            events = [{"id": number, "colour": "red"} for number in ids]
            return server.request("/predict", "POST", json=events, timeout=30).json()

        answers = [
            answer for first in range(0, 80, 10) for answer in call(range(first, first + 10))
        ]
        with leaving.running():
            eventually(lambda: len(project.kafka.ends(name)) == 2)
            project.predictions(at_least=80)
            records = project.kafka.read(name)
    assert sorted(int(record.key()) for record in records) == list(range(80))
    online = {int(record.key()) for record in records if record.partition() == 0}
    assert {answer["id"] for answer in answers if answer["recorded"]} == online
