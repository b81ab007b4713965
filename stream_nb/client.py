"""The service from Python: send events, read predictions, load the live model."""

import json
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any

from stream_nb.classifier import NaiveBayes
from stream_nb.common.errors import BadEvent
from stream_nb.service.codecs import prediction_reader
from stream_nb.service.configuration import load_settings
from stream_nb.service.model_topic.store import read_store
from stream_nb.service.sending import Sender
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Closable
from stream_nb.transport.tail import Tail


class Client(Closable):
    """A connection to the service, which finds its settings as the commands do.

    Use it in a `with` block, from one thread.
    """

    def __init__(
        self,
        config: str | PathLike[str] | None = None,
        *,
        name: str | None = None,
        bootstrap_servers: str | None = None,
    ) -> None:
        self._settings = load_settings(config, name=name, bootstrap_servers=bootstrap_servers)
        self._cluster = Cluster(self._settings.kafka)
        self._senders: dict[str, Sender] = {}
        self._tails: set[Tail] = set()

    def send_labeled(self, events: Iterable[Mapping[str, Any]]) -> list[str | None]:
        """Send events to be learned, and return their ids. If one is bad, none is sent."""
        return self._send("labeled", events)

    def send_unlabeled(self, events: Iterable[Mapping[str, Any]]) -> list[str | None]:
        """Send events to be scored, and return their ids. If one is bad, none is sent."""
        return self._send("unlabeled", events)

    def send_labels(self, labels: Iterable[Mapping[str, Any]]) -> list[str | None]:
        """Send ids with their labels to the joiner. If one is bad, none is sent.

        In a model with tenants, each label also has the tenant's field.
        """
        return self._send("labels", labels)

    def predictions(
        self, *, from_beginning: bool = False, until_idle: bool = False
    ) -> Iterator[dict[str, Any]]:
        """Yield the predictions made from this call on. Only `until_idle` makes it end.

        Each is as it was published, so its "prediction" is None if the model abstained.
        """
        topic = self._settings.topic("predictions")
        tail = Tail(self._cluster, topic, back=None if from_beginning else 0)
        self._tails.add(tail)
        as_json = prediction_reader(self._settings).as_json

        def follow() -> Iterator[dict[str, Any]]:
            with tail:
                while (records := tail.poll(0.2)) or not (until_idle and tail.at_end()):
                    yield from (json.loads(r.value) for r in map(as_json, records) if r.value)
            self._tails.discard(tail)

        return follow()

    def model(self) -> NaiveBayes:
        """A copy of the model as it is now; empty if nothing has been learned."""
        store = read_store(self._cluster, self._settings)
        return NaiveBayes._around(store.model_to_keep(), store.scoring)

    def close(self) -> None:
        for client in (*self._senders.values(), *self._tails, self._cluster):
            client.close()

    def _send(self, role: str, events: Iterable[Mapping[str, Any]]) -> list[str | None]:
        if isinstance(events, Mapping):
            raise TypeError("Pass a list of events, even for one.")
        if role not in self._senders:
            self._senders[role] = Sender(self._cluster, self._settings, role)
        sender, outputs = self._senders[role], []
        for place, event in enumerate(events):
            try:
                outputs.append(sender.prepare(dict(event)))
            except BadEvent as error:
                raise BadEvent(error.reason, f"event {place}: {error}; nothing was sent") from None
        try:
            for output in outputs:
                sender.send(output)
            sender.flush()
        except BaseException:
            self._senders.pop(role).close()
            raise
        return [output.key.decode() if output.key else None for output in outputs]
