"""Creating and checking topics on clusters that are less willing than the local one."""

from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient, errors

from consumers.runtime.loop import CommitLoop
from consumers.runtime.session import Options
from consumers.trainer import Trainer
from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Output
from stream_nb.service.configuration import layer_settings
from stream_nb.service.ledger import SoleWriter
from stream_nb.service.topics import ensure_topics
from stream_nb.transport import cluster as cluster_module
from stream_nb.transport.cluster import Cluster
from tests.faults.rig import CLIENTS

DAY_MS = 86_400_000
EXPIRING = ("unlabeled", "labels", "predictions", "dead_letters")


def settings_of(project, window="7d", **kafka):
    written = {"label": "y", "attributes": {"x": "text"}, "name": project.name, "kafka": kafka}
    written["joiner"] = {"window": window}
    return layer_settings(written, {"bootstrap_servers": project.address}, "")


@pytest.fixture
def cluster(project):
    with Cluster(settings_of(project).kafka) as cluster:
        yield cluster


def impose_policy(cluster, refused):
    """Answers as a broker with a CreateTopicPolicy does, which would take a Java class."""
    create = cluster._admin.create_topics

    def create_topics(topics, **options):
        if not any(refused in topic["configs"] for topic in topics.values()):
            return create(topics, **options)
        code = errors.PolicyViolationError.errno
        return {"topics": [{"error_code": code, "error_message": f"{refused} is not allowed"}]}

    cluster._admin.create_topics = create_topics


def test_refused_tuning_is_left_out_but_the_essentials_never_are(project, cluster):
    cluster.create(project.name, 1, {"cleanup.policy": "compact", "segment.bytes": "1"})
    assert project.kafka.config(project.name)["cleanup.policy"] == "compact"

    impose_policy(cluster, "segment.bytes")
    ensure_topics(cluster, settings_of(project), ["model"])
    config = project.kafka.config(project.topic("model"))
    assert (config["cleanup.policy"], config["segment.bytes"]) == ("compact", str(2**30))

    impose_policy(cluster, "retention.ms")
    with pytest.raises(StreamNBError, match=r"retention\.ms is not allowed.*Have it created"):
        ensure_topics(cluster, settings_of(project), ["labeled"])


def test_the_replication_factor_is_asked_for(project):
    settings = settings_of(project, replication_factor=3)
    with (
        Cluster(settings.kafka) as cluster,
        pytest.raises(StreamNBError, match=r"factor of 3 .*kafka\.replication_factor"),
    ):
        ensure_topics(cluster, settings, ["model"])
    settings = settings_of(project, replication_factor=1)
    with Cluster(settings.kafka) as cluster:
        assert ensure_topics(cluster, settings, ["model"])["model"].size == 1


def test_metadata_without_topic_ids(project, cluster, monkeypatch):
    project.kafka.create(project.name, 2)
    with closing(KafkaAdminClient(bootstrap_servers=project.address, api_version=(2, 7))) as old:
        assert "topic_id" not in old.describe_topics([project.name])[0]
        monkeypatch.setattr(cluster._admin, "describe_topics", old.describe_topics)
        topic = cluster.topics([project.name])[project.name]
    assert (topic.id, topic.size) == ("None", 2)


def test_the_settings_of_a_missing_topic_are_no_matter_of_rights(project, cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "_RETRY_SECONDS", 1)
    with pytest.raises(KafkaTrouble, match=f"UnknownTopicOrPartition.*settings of {project.name}"):
        cluster.config(project.name)


def test_settings_that_a_cluster_hides(project, cluster, monkeypatch, caplog):
    ensure_topics(cluster, settings_of(project), ["model"])
    monkeypatch.setattr(cluster, "config", lambda _: {})
    ensure_topics(cluster, settings_of(project), ["model"])
    assert "does not show the cleanup.policy" in caplog.text
    assert cluster.max_bytes([project.topic("model")]) == 1_000_000


def test_a_service_runs_on_a_cluster_that_hides_settings(project, monkeypatch):
    project.send("labeled", [b"junk"])
    monkeypatch.setattr(Cluster, "config", lambda *_: {})
    CommitLoop(Trainer, settings_of(project), Options(until_idle=True)).run()
    assert len(project.dead_letters()) == 1


def test_a_queue_made_in_advance_sizes_the_state_and_must_keep_everything(project, cluster, caplog):
    project.kafka.create(project.topic("joiner-queue"), 5, retention_ms=60_000)
    topics = ensure_topics(cluster, settings_of(project), ["joiner_queue", "joiner_state"])
    assert topics["joiner_state"].size == 5
    assert "joiner-queue has limited retention" in caplog.text


def retentions(project, cluster, settings):
    topics = ensure_topics(cluster, settings, EXPIRING)
    configs = [project.kafka.config(topic.name) for topic in topics.values()]
    assert {config["retention.bytes"] for config in configs} == {"-1"}
    return {int(config["retention.ms"]) for config in configs}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("usual_days", "given", "days"),
    [(7, {}, 30), (7, {"window": "45d"}, 45 + 2), (90, {}, 90), (90, {"retention": "2d"}, 2)],
)
def test_how_long_new_topics_keep_records(project, cluster, monkeypatch, usual_days, given, days):
    monkeypatch.setattr(cluster, "default_retention_ms", lambda _: usual_days * DAY_MS)
    assert retentions(project, cluster, settings_of(project, **given)) == {days * DAY_MS}


def test_the_local_broker_keeps_everything_whoever_creates_the_topic(project, cluster, caplog):
    project.kafka.send(project.topic("labeled"), [{"x": "a", "y": "b"}])
    assert project.kafka.config(project.topic("labeled"))["retention.ms"] == "-1"
    # One partition, as in Kafka's own default, suits a model that counts rows too.
    assert ensure_topics(cluster, settings_of(project), ["labeled"])["labeled"].size == 1
    assert "for ever" not in caplog.text
    assert retentions(project, cluster, settings_of(project)) == {-1}


@pytest.mark.parametrize("role", ["labeled", "unlabeled"])
def test_a_model_that_counts_rows_gets_a_labelled_topic_of_one_partition(project, cluster, role):
    written = {"label": "y", "attributes": {"x": "text"}, "half_life": 100, "time": "@row"}
    written["topics"] = {"labeled": project.name, "unlabeled": project.name}
    assert ensure_topics(cluster, layer_settings(written, {}, ""), [role])[role].size == 1


def test_a_compacted_labelled_topic_is_refused(project, cluster):
    """Compaction would remove events before they are learned, and leave no trace of it."""
    project.kafka.create(project.topic("labeled"), cleanup_policy="compact")
    with pytest.raises(StreamNBError, match=r"Set cleanup\.policy=delete"):
        ensure_topics(cluster, settings_of(project), ["labeled"])


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("step", ["_begin", "flush", "_end"])
@pytest.mark.parametrize("earlier", [0, 1])
def test_a_command_that_another_overtakes_is_told_so(project, monkeypatch, client, step, earlier):
    settings, topic = settings_of(project, client=client), project.name
    project.kafka.create(topic)
    with Cluster(settings.kafka) as cluster, ExitStack() as opened:

        def start():
            return opened.enter_context(SoleWriter(cluster, settings, "seed", [topic]))

        def overtaken():
            runs.append(start())
            go_on()

        runs = [start()]
        runs[0].commit([Output(topic, None, b"0")] * earlier)
        go_on = getattr(runs[0]._writer, step)
        monkeypatch.setattr(runs[0]._writer, step, overtaken)
        with pytest.raises(StreamNBError, match="another `stream-nb seed` has started"):
            runs[0].commit([Output(topic, None, b"1")])
        runs[0].close()
        runs[1].commit([Output(topic, None, b"2")])
    assert project.kafka.values(topic) == [0] * earlier + [2]
