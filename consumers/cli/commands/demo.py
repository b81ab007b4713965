"""`demo` runs a broker, a trainer, a scorer and the page on the passenger data."""

import logging
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path

from stream_nb.broker.node import HOST, Node, free_port
from stream_nb.broker.processes import child
from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Record
from stream_nb.formats.predictions.record import decode_prediction
from stream_nb.offline import passengers
from stream_nb.operations.status import describe_store
from stream_nb.service.codecs import prediction_reader
from stream_nb.service.configuration import find_file, load_settings
from stream_nb.service.model_topic.store import ModelFollower, ModelStore
from stream_nb.service.sending import Sender
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.tail import Tail

from ... import PACKAGE
from ..views.feed import Show, feed, prediction_rows
from .model import show_model
from .replay import paced

log = logging.getLogger(__name__)

_TRAINING_ROWS = 1000
_SCORED_A_SECOND = 80
_SHUFFLED_A_SECOND = 8
_PATIENCE_SECONDS = 120


def run(args: Namespace) -> int:
    with suppress(KeyboardInterrupt), ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="stream-nb-")))
        config = folder / "stream-nb.toml"
        config.write_text(passengers.CONFIGURATION)
        config = Path(args.config or config).absolute()
        passengers.write_csv(folder / "passengers.csv")

        address = args.bootstrap_servers or _start_broker(running, folder)
        load = partial(load_settings, config, bootstrap_servers=address, alpha=args.alpha)
        settings = load(name=args.name)
        cluster = running.enter_context(Cluster(settings.kafka))
        if not args.name and cluster.topics([settings.topic("model")]):
            settings = load(name=f"demo-{uuid.uuid4().hex[:6]}")  # leave an earlier model as it is

        demo = Demo(running, cluster, settings, config, folder)
        demo.start("trainer")
        demo.start("scorer")
        demo.train()
        # Last, so that it does not slow the first prediction.
        demo.start("dashboard", "--port", str(demo.port))
        demo.print_commands()
        demo.print_page()
        with Tail(cluster, settings.topic("predictions"), back=0) as tail:
            demo.score(tail)
            if not args.exit:
                demo.keep_going(tail)
    return 0


def _start_broker(running: ExitStack, folder: Path) -> str:
    node = Node(folder / "broker", free_port())
    log.info("Starting Apache Kafka at %s ...", node.address)
    running.enter_context(node.running())
    return node.address


class Demo:
    def __init__(
        self, running: ExitStack, cluster: Cluster, settings: Settings, config: Path, folder: Path
    ) -> None:
        """All that it opens or starts ends with `running`."""
        self._running = running
        self._cluster, self._settings, self._folder = cluster, settings, folder
        self._services: dict[str, subprocess.Popen[bytes]] = {}
        self.port = free_port()
        self._people = passengers.passengers()
        random.Random(1).shuffle(self._people)  # They come sorted by class, age and sex.
        # The printed commands need --config only if the passenger schema would not apply anyway.
        self._needs_config = config.parent != folder or find_file(None)
        self._flags = [
            *("--config", str(config)),
            *("--name", settings.name),
            *("--bootstrap-servers", settings.kafka.bootstrap_servers),
        ]
        ensure_topics(cluster, settings, ("labeled", "unlabeled", "model", "predictions"))
        self._labeled = running.enter_context(Sender(cluster, settings, "labeled"))
        self._unlabeled = running.enter_context(Sender(cluster, settings, "unlabeled"))

    def start(self, role: str, *flags: str) -> None:
        command = [sys.executable, "-P", "-m", PACKAGE, role, *self._flags, *flags]
        command += ["--alpha", str(self._settings.scoring.alpha)]
        with (self._folder / f"{role}.log").open("wb") as output:
            process = child(command, stdout=output, stderr=output)
            self._services[role] = self._running.enter_context(process)

    def train(self) -> None:
        log.info("Sending %d passengers, labelled, to the trainer ...", _TRAINING_ROWS)
        for person in self._people[:_TRAINING_ROWS]:
            self._labeled.send(self._labeled.prepare(person))
        self._labeled.flush()
        ends = self._cluster.offsets(self._labeled.topic.partitions, "end")
        store = ModelStore(self._settings)
        with ModelFollower(self._cluster, self._settings.topic("model"), store) as follower:
            for _ in self._while_healthy():
                follower.poll(0.1)
                if all(store.offset(p.number) >= end for p, end in ends.items()):
                    break
        show_model(describe_store(store, self._settings.scoring.alpha))
        sys.stdout.flush()

    def score(self, tail: Tail) -> None:
        people = self._people[_TRAINING_ROWS:]
        log.info("Streaming the other %d passengers, without their labels ...", len(people))
        records: list[Record] = []
        predicted: dict[object, str | None] = {}
        with feed(prediction_rows(self._settings.model_schema)) as show:
            for person in paced(people, _SCORED_A_SECOND):
                self._unlabeled.send(self._unlabeled.prepare(person))
                records += self._relay(tail, show, 0)
            self._unlabeled.flush()
            for _ in self._while_healthy():
                decoded = (decode_prediction(record.value) for record in records)
                predicted = {p.id: p.prediction for p in decoded}
                if all(person["id"] in predicted for person in people):
                    break
                records += self._relay(tail, show, 0.2)
        right = sum(predicted[person["id"]] == person["survived"] for person in people)
        commonest = max(Counter(person["survived"] for person in people).values())
        said = "%d of %d are right. Always guessing the commonest class would get %d."
        log.info(said, right, len(people), commonest)

    def keep_going(self, tail: Tail) -> None:
        log.info("Now the passengers keep coming. Ctrl-C stops everything.")
        self.print_page()
        chance = random.Random(1)
        with feed(prediction_rows(self._settings.model_schema)) as show:
            for turn in count(1):
                shuffled = chance.sample(self._people, len(self._people))
                for person in paced(shuffled, _SHUFFLED_A_SECOND):
                    for sender in (self._unlabeled, self._labeled):
                        sender.send(sender.prepare(person | {"id": f"{person['id']}-{turn}"}))
                    self._require_services()
                    self._relay(tail, show, 0)

    def print_page(self) -> None:
        log.info("Watch it learn at http://%s:%d/", HOST, self.port)

    def print_commands(self) -> None:
        program = "stream-nb" if shutil.which("stream-nb") else shlex.quote(sys.argv[0])
        sample = shlex.quote(str(self._folder / "passengers.csv"))
        flags = shlex.join(self._flags if self._needs_config else self._flags[2:])
        event = '{"id": "me", "class": "1st class", "age": "child", "sex": "women"}'
        for line in (
            "",
            "To feed it from a second terminal:",
            f"  {program} replay {sample} --shuffle 2 {flags}",
            f"  echo '{event}' | {program} replay - --unlabeled {flags}",
            f"  {program} predict sex=women 'class=3rd class' {flags}",
            "",
        ):
            log.info("%s", line)

    def _while_healthy(self) -> Iterator[None]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self._require_services()
            yield
        raise StreamNBError("The demo makes no progress. Is the machine or the broker overloaded?")

    def _require_services(self) -> None:
        for role, process in self._services.items():
            if process.poll() is not None:
                last_words = (self._folder / f"{role}.log").read_text().strip().splitlines()[-1:]
                raise StreamNBError(f"The {role} stopped. {' '.join(last_words)}")

    def _relay(self, tail: Tail, show: Show, timeout: float) -> Sequence[Record]:
        as_json = prediction_reader(self._settings).as_json
        records = [as_json(record) for record in tail.poll(timeout)]
        show(records)
        return records
