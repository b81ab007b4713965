"""A service's models: how far each is, what a new one takes from the old, and dropping one."""

from typing import Literal, TypedDict

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.common.values import canonical
from stream_nb.model.batch import Label
from stream_nb.service.ledger import SoleWriter
from stream_nb.service.model_topic.catalog import Entry, of_model, trainers_of
from stream_nb.service.model_topic.changelog import ChangelogWriter
from stream_nb.service.model_topic.records import DROPPED_KEY
from stream_nb.service.model_topic.store import ModelStore, read_model
from stream_nb.service.model_topic.takeover import has_reached_goal
from stream_nb.service.settings import Settings
from stream_nb.service.topics import OffsetMetadata
from stream_nb.transport.cluster import Cluster

MOSTLY_MISSING = (
    "Most labelled events lack the new attribute {}, so it is of little use yet. To fill it in "
    "from a file, run `stream-nb seed FILE --replace`. To have joiners write a field before a "
    "model uses it, list it in joiner.keep."
)


class ListedModel(TypedDict):
    id: str
    state: Literal["ready", "catching-up", "dropped"]
    configured: bool
    """Whether the settings name it."""
    events: int
    lag: int
    trainers: int
    differences: list[str]
    """How the settings differ from its schema."""
    mostly_missing: list[str]


def list_models(cluster: Cluster, settings: Settings, store: ModelStore) -> list[ListedModel]:
    """All models in the store's catalog, the oldest first."""
    listed: list[ListedModel] = []
    for entry in store.catalog.entries.values():
        own = read_model(cluster, settings, store, entry)
        ends = cluster.offsets(cluster.partitions([entry.origin.topic]), "stable")
        lag = sum(max(0, end - own.offset(partition.number)) for partition, end in ends.items())
        is_ready = has_reached_goal(own)
        listed.append(
            {
                "id": entry.origin.model,
                "state": "dropped" if entry.is_dropped else "ready" if is_ready else "catching-up",
                "configured": store.catalog.matching(settings.model_schema) is entry,
                "events": own.model.counts.events,
                "lag": 0 if entry.is_dropped else lag,
                "trainers": cluster.members(own.trainers),
                "differences": store.differences(entry),
                "mostly_missing": mostly_missing(own),
            }
        )
    return listed


def new_attributes(store: ModelStore) -> list[str]:
    before = store.catalog.entries.get(store.number - 1)
    return [
        name for name in store.schema.attributes if before and name not in before.schema.attributes
    ]


def mostly_missing(store: ModelStore) -> list[str]:
    return [name for name, excess in store.quality.missing.items() if excess > 0]


def spellings_before(
    cluster: Cluster, settings: Settings, store: ModelStore
) -> dict[tuple[str, Label], Label]:
    """How the old model spells its classes, for a new one that has yet to meet them."""
    before = store.catalog.before(store.number)
    if not before or (store.entry and has_reached_goal(store)):
        return {}
    tenants = read_model(cluster, settings, store, before).model.counts.vocabulary.tenants
    classes = (
        (name, tenant.spelled(label))
        for name, tenant in tenants.items()
        for label in tenant.classes
    )
    return {(name, canonical(label)): label for name, label in classes}


def droppable(
    cluster: Cluster, settings: Settings, store: ModelStore, model_id: str
) -> Entry | None:
    """The model with this id, unless it is dropped already. Raises if it is in use."""
    entries = [entry for entry in store.catalog.entries.values() if entry.origin.model == model_id]
    if not entries:
        raise StreamNBError(
            f"There is no model {quoted(model_id)}. `stream-nb model --list` lists them."
        )
    if (entry := entries[-1]).is_dropped:
        return None
    scorers = settings.group("scorer")
    notes = map(OffsetMetadata.of, cluster.group_offsets(scorers).values())
    if entry is store.catalog.matching(settings.model_schema):
        reason = "this configuration names it. Use the configuration of the model that stays"
    elif len(store.catalog.live) == 1:
        reason = "it is the only one. Train its successor first"
    elif cluster.members(trainers_of(settings.topic("model"), entry.number)):
        reason = "its trainers are running. Stop them first"
    elif cluster.members(scorers) and any(note and note.model == model_id for note in notes):
        reason = "scorers are using it. Restart them with the new configuration first"
    else:
        return entry
    raise StreamNBError(f"The model {model_id} was not dropped: {reason}.")


def drop(cluster: Cluster, settings: Settings, store: ModelStore, entry: Entry) -> None:
    """Its schema, weights and offsets stay, so that its predictions can still be explained."""
    topic = settings.topic("model")
    with SoleWriter(cluster, settings, "model", [topic]) as writer:
        own = read_model(cluster, settings, store, entry)
        own.drop_counts()
        outputs = []
        for partition in own.shards:
            outputs += ChangelogWriter(topic, own, partition, writer.max_bytes).rewrite()
        outputs.append(entry.origin.output(topic, DROPPED_KEY))
        writer.commit(of_model(entry.number, outputs))
    cluster.delete_group(own.trainers)
