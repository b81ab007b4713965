"""Sending the rows that the log lacks. The ledger knows a file again, and ids know its rows."""

import hashlib
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from difflib import SequenceMatcher
from itertools import islice, repeat, takewhile, zip_longest
from pathlib import Path
from typing import Literal

from stream_nb.common.errors import BadEvent, StreamNBError, file_error
from stream_nb.common.records import Output
from stream_nb.common.strict import Strict
from stream_nb.common.times import now_in_ms
from stream_nb.formats.events.codecs.json import encode
from stream_nb.formats.events.headers import TIME_HEADER, row_headers
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.offline.files.rows import Row
from stream_nb.operations.seed.known import KnownEvents, Verdict
from stream_nb.service.labelled_log import LabelledLog, first_offsets, what_retention_removed
from stream_nb.service.ledger import SoleWriter, ledger_entry, read_ledger
from stream_nb.service.model_topic.store import ModelStore, fill
from stream_nb.service.row_counter import RowCounter
from stream_nb.service.sending import Preparer
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics, ids_differ
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Closable
from stream_nb.transport.scan import scan

HEAD = 100
MOST_LISTED = 10_000
_ALIKE = 0.9
_MODULUS = 2**63


class Seed(Strict):
    """The ledger's entry for one history file: how much of it has been sent."""

    format: int
    id: str
    file: str
    sha256: str
    """The hash of the file's latest version."""
    topic: str
    topic_id: str
    began: list[int]
    """Where the labelled topic ended before the first row was sent."""
    model: str | None = None
    """The id of the schema by which the first rows were read."""
    rows: int = 0
    """How far the file has been read."""
    sent: int = 0
    left_out: list[int] = []
    """The numbers of the first bad rows, which are tried again."""
    head: list[int] = []
    """The digests of the first rows that were sent, by which a changed file is recognised."""
    digest: int = 0
    """A sum over the rows that were sent, so that a mended one can be added later."""

    def resembles(self, head: list[int]) -> bool:
        ours, theirs = self.head[: len(head)], head[: len(self.head)]
        return bool(ours) and SequenceMatcher(None, ours, theirs, False).ratio() >= _ALIKE

    def is_part_of(self, rows: Iterable[Row]) -> bool:
        """Whether every row that was sent is still in its place."""
        left_out, digest = set(self.left_out), 0
        for row in takewhile(lambda row: row.number <= self.rows, rows):
            if row.number not in left_out and not isinstance(row.content, BadEvent):
                digest = add_row(digest, row.number, digest_of(row))
        return digest == self.digest


def digest_of(row: Row) -> int:
    """It covers labels and ids as they are written, like the digests that ledgers already hold."""
    assert isinstance(row.content, dict)
    data = encode(row.content | row.written)
    return int.from_bytes(hashlib.blake2b(data, digest_size=7).digest())


def add_row(digest: int, number: int, row_digest: int) -> int:
    return (digest + (2 * number + 1) * row_digest) % _MODULUS


def sha256_of(path: Path, part_of_it: str) -> str:
    """Hash a file, or a folder of parts. Each sheet and each range of rows gets its own hash."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise StreamNBError(f"{path} can be read only once. Save it as a file, and seed that.")
    whole = hashlib.sha256(part_of_it.encode())
    try:
        for part in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            with part.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    except OSError as error:
        raise file_error(error, f"Cannot read {path}: {error.strerror}.") from None
    return whole.hexdigest()


Rows = Callable[[], Iterator[Row]]
"""A function that reads the file from its start."""

Mode = Literal["once", "replace", "as-new"]
_BATCH = 500
_KEY = "seed/"
_AS_NEW = "To send all of it again, add --as-new"


class Seeder(Closable):
    def __init__(self, cluster: Cluster, settings: Settings, path: Path, part_of_it: str) -> None:
        self._cluster, self._settings, self._path = cluster, settings, path
        self._sha256 = sha256_of(path, part_of_it)
        topics = ensure_topics(cluster, settings, ["labeled", "ledger"])
        self._labeled = topics["labeled"]
        names = [topic.name for topic in topics.values()]
        self._writer = SoleWriter(cluster, settings, "seed", names)
        self._preparer = Preparer(settings, "labeled", self._writer.max_bytes)
        self.store = fill(cluster, settings, ModelStore(settings, with_samples=False))
        self.done = Counter[str]()
        """How many rows this run has "sent", "replaced" among those, or "skipped"."""

    def find(self, rows: Rows, as_new: bool) -> Seed:
        """Return the ledger's entry for this file or an earlier version of it, or a new entry."""
        ends = self._cluster.offsets(self._labeled.partitions, "end")
        began = [ends[partition] for partition in self._labeled.partitions]
        entries = read_ledger(self._cluster, self._settings, _KEY, Seed)
        seeds = [seed for seed in entries if self._applies(seed, began)]
        same = [seed for seed in seeds if seed.sha256 == self._sha256]
        if not (same or as_new) and seeds:
            try:
                same = self._earlier_versions(seeds, rows)
            except StreamNBError:
                if not self._ids_tell_all(rows):
                    raise
        if same and self._reaches_the_model(same[0]):
            return same[0].model_copy(update={"format": FORMAT, "sha256": self._sha256})
        if same and not as_new:
            raise StreamNBError(
                f"{self._path} was seeded before, but the model began after some or all of those "
                f"events in {self._labeled.name}. {_AS_NEW}. A model that has any of them already "
                "will then count those twice."
            )
        return Seed(
            format=FORMAT,
            id=uuid.uuid4().hex,
            file=self._path.name,
            sha256=self._sha256,
            topic=self._labeled.name,
            topic_id=self._labeled.id,
            began=began,
            model=self._settings.model_schema.model_id,
        )

    def send(
        self, seed: Seed, rows: Iterable[Row], mode: Mode, report: Callable[[Row, BadEvent], None]
    ) -> None:
        """Send the rows that `seed` and the log lack, and `report` those that are bad."""
        reached, known, digest, head = seed.rows, seed.sent, seed.digest, list(seed.head)
        left_out, uncommitted = set(seed.left_out), Counter[str]()
        # Where one topic holds both inputs, this header keeps the scorers from the history.
        headers = [(TIME_HEADER, b"%d" % now_in_ms())] if self._settings.shares_input else []
        counter = RowCounter(self._cluster, self._settings)

        def commit() -> None:
            progress = {"rows": reached, "sent": known, "digest": digest, "head": head}
            entry = seed.model_copy(update=progress | {"left_out": sorted(left_out)})
            self._writer.commit([ledger_entry(self._settings, _KEY + seed.id, entry)])
            self.done += uncommitted
            uncommitted.clear()

        def is_new(row: Row) -> bool:
            return row.number > seed.rows or row.number in left_out

        # The model may have gained a column since, so to replace, even seeded rows are looked at.
        looked_at = iter(rows) if mode == "replace" else filter(is_new, rows)
        for row, output, verdict in self._judged(looked_at, mode):
            reached = max(reached, row.number)
            if isinstance(output, BadEvent):
                report(row, output)
                if len(left_out) < MOST_LISTED and is_new(row):
                    left_out.add(row.number)
                continue
            if verdict.is_sent and (verdict.retractions or is_new(row)):
                place = counter.next()
                if place is not None and verdict.row is not None:
                    place = verdict.row
                output.headers = [*headers, *row_headers(place)] or None
                for record in (*verdict.retractions, output):
                    self._writer.add(record)
                uncommitted.update(["sent", "replaced"] if verdict.retractions else ["sent"])
            else:
                uncommitted["skipped"] += 1
            if is_new(row):
                left_out.discard(row.number)
                known += 1
                row_digest = digest_of(row)
                digest = add_row(digest, row.number, row_digest)
                if len(head) < HEAD:
                    head.append(row_digest)
            if self._writer.is_full:
                commit()
        if uncommitted:
            commit()

    def close(self) -> None:
        self._writer.close()

    def _applies(self, seed: Seed, ends: list[int]) -> bool:
        """Whether the ledger's entry is about this labelled topic.

        A topic with a new id may be a mirror's copy, unless it is too short to hold the rows.
        """
        emptied = ids_differ(seed.topic_id, self._labeled.id) and sum(ends) < seed.sent
        return seed.topic == self._labeled.name and not emptied

    def _earlier_versions(self, seeds: list[Seed], rows: Rows) -> list[Seed]:
        good = (r for r in islice(rows(), MOST_LISTED) if isinstance(self._prepared(r), Output))
        head = list(map(digest_of, islice(good, HEAD)))
        start = {digest_of(row) for row in islice(rows(), HEAD) if isinstance(row.content, dict)}
        # Rows that were bad then and are good now, or the reverse, must not hide the likeness.
        alike = [
            seed
            for seed in seeds
            if seed.resembles(head)
            or ((seed.left_out or start.issuperset(seed.head)) and seed.is_part_of(rows()))
        ]
        for seed in alike:
            if seed.is_part_of(rows()):
                return [seed]
        if alike:
            raise StreamNBError(
                f"{self._path} begins like {alike[0].file}, of which {alike[0].sent:,} rows were "
                "seeded, but some of those rows have changed or moved. Put the rows that are new "
                f"into a file of their own. {_AS_NEW}."
            )
        # How a cell is read depends on its attribute's kind, and so do the digests.
        # The tokenizer plays no part in that, so a change of its default must not either.
        schema = self._settings.model_schema
        alike_ids = (None, schema.model_id, schema.with_first_tokenizer().model_id)
        if others := [seed for seed in seeds if seed.model not in alike_ids]:
            raise StreamNBError(
                f"{others[0].file} was seeded for a model with other settings, so there is no "
                f"telling whether {self._path} repeats its rows. If it does, put the rows that are "
                "new into a file of their own. To send a file with only new rows, add --as-new."
            )
        return []

    def _ids_tell_all(self, rows: Rows) -> bool:
        """Whether each row has an id, and the log still has every event that was learned."""
        for row in rows():
            output = self._prepared(row)
            if isinstance(output, Output) and self._preparer.is_made_up(output):
                return False
        return not what_retention_removed(self._cluster, self.store)

    def _known_events(self, replaces: bool) -> KnownEvents:
        log = LabelledLog(self._cluster, self._settings, self.store)
        firsts = first_offsets(self._cluster, self._labeled.name, log.origin)
        return KnownEvents(log, scan(self._cluster, firsts), replaces)

    def _prepared(self, row: Row) -> Output | BadEvent:
        if isinstance(row.content, BadEvent):
            return row.content
        try:
            return self._preparer.prepare(row.content)
        except BadEvent as error:
            return error

    def _judged(
        self, rows: Iterator[Row], mode: Mode
    ) -> Iterator[tuple[Row, Output | BadEvent, Verdict]]:
        with ExitStack() as cleanup:
            known = None
            while batch := list(islice(rows, _BATCH)):
                if not known and mode != "as-new":
                    known = cleanup.enter_context(self._known_events(mode == "replace"))
                prepared = list(map(self._prepared, batch))
                outputs = [output for output in prepared if isinstance(output, Output)]
                verdicts = iter(known.judge(outputs)) if known else repeat(Verdict())
                for row, output in zip(batch, prepared):
                    verdict = output if isinstance(output, BadEvent) else next(verdicts)
                    if isinstance(verdict, BadEvent):
                        yield row, verdict, Verdict()
                    else:
                        yield row, output, verdict

    def _reaches_the_model(self, seed: Seed) -> bool:
        if origin := self.store.origin:
            starts = origin.start
        else:
            firsts = self._cluster.offsets(self._labeled.partitions, "first")
            starts = [firsts[partition] for partition in self._labeled.partitions]
        return all(start <= began for start, began in zip_longest(starts, seed.began, fillvalue=0))
