"""`./run debezium`: PostgreSQL, through Debezium, into a trainer and a scorer."""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from stream_nb.broker.node import Node, free_port
from tests.debezium import table
from tests.debezium.connect import DEBEZIUM_VERSION, PREFIX, capturing, class_path
from tests.debezium.postgres import Postgres
from tests.support import eventually
from tests.support.kafka import headers
from tests.support.project import Project

WHOLE, KEY_ONLY = "customers", "customers_without_full_identity"


class Follower:
    """A project that learns one table."""

    def __init__(self, folder, address, postgres, name):
        self.name, self.postgres, self.topic = name, postgres, f"{PREFIX}.public.{name}"
        (folder / name).mkdir()
        self.project = Project(folder / name, address)
        self.project.configure(table.CONFIGURATION.format(topic=self.topic))
        self.project.kafka.create(self.topic, 3, retention_ms=-1)
        self.failures = 0

    def apply(self, sql):
        """Run it, and wait for the trainer. Changes come in order, so a last row marks the end."""
        ((last,),) = self.postgres.rows(f"SELECT nextval('{self.name}_id_seq')")
        self.postgres.execute(f"SELECT setseed({1 / last}); {sql}")
        self.postgres.execute(table.insert(self.name, 1))
        ((marker,),) = self.postgres.rows(f"SELECT max(id) FROM {self.name}")
        self.wait_for_row(marker)

    def wait_for_row(self, number):
        kafka = self.project.kafka

        def settled():
            ends = kafka.ends(self.topic)
            keys = (json.loads(record.key())["payload"]["id"] for record in kafka.read(self.topic))
            return number in keys and ends == kafka.ends(self.topic)

        eventually(settled, 180, pause=1)
        self.wait_for(f"{self.project.topic('model')}.trainer")

    def wait_for(self, group):
        eventually(lambda: self.project.kafka.lag(group, [self.topic]) == 0, 180, pause=0.3)

    def changes(self):
        records = self.project.kafka.read(self.topic)
        return [json.loads(record.value())["payload"] for record in records if record.value()]

    def dead_letters(self):
        return Counter(headers(letter)["reason"] for letter in self.project.dead_letters())

    def grouped(self):
        return table.grouped(self.postgres, self.name)

    def expect(self, what, found, wanted):
        print(f"{'ok' if found == wanted else 'FAILED':6} {what}", flush=True)
        if found != wanted:
            self.failures += 1
            keys = [key for key in found | wanted if found[key] != wanted[key]]
            for key in keys[:10]:
                print(f"       {key}: {found[key]}, and not {wanted[key]}")

    def expect_counts(self, when, wanted):
        rows = sum(count for (attribute, _, _), count in wanted.items() if not attribute)
        what = f"{when}: {len(wanted):,} counts of {rows:,} labelled rows"
        self.expect(what, table.learned(self.project), wanted)

    def expect_verified(self):
        verify = self.project.start("verify")
        status = verify.process.wait()
        self.expect(
            f"verify: {'; '.join(verify.log.splitlines())}", Counter([status]), Counter([0])
        )


def follow_whole_rows(follower, rows):
    print("With REPLICA IDENTITY FULL, the model against GROUP BY:")
    follower.wait_for_row(rows)
    follower.expect_counts("after the snapshot", follower.grouped())
    for what, sql in {
        "inserts": table.insert(WHOLE, rows),
        "updates": table.updates(WHOLE),
        "key changes": table.change_keys(WHOLE),
        "deletes": table.delete(WHOLE),
    }.items():
        follower.apply(sql)
        follower.expect_counts(f"after {what}", follower.grouped())

    follower.wait_for(f"{follower.project.name}.scorer")
    changes = follower.changes()
    new = Counter(change["after"]["id"] for change in changes if change["op"] in "cr")
    scored = Counter(prediction["id"] for prediction in follower.project.predictions())
    follower.expect(f"one prediction for each of {new.total():,} new rows", scored, new)
    kinds = dict(Counter(change["op"] for change in changes))
    what = f"no dead letter among {len(changes):,} changes, {kinds}"
    follower.expect(what, follower.dead_letters(), Counter())
    follower.expect_verified()


def follow_keys_only(follower, rows):
    print("Without it, the model against the rows as they were inserted:")
    follower.wait_for_row(rows)
    inserted = follower.grouped()
    follower.expect_counts("after the snapshot", inserted)
    # The row that marks the end has a label, and is learned.
    follower.apply(table.updates(KEY_ONLY) + table.delete(KEY_ONLY))
    marker = f"(SELECT * FROM {KEY_ONLY} ORDER BY id DESC LIMIT 1) marker"
    inserted += table.grouped(follower.postgres, marker)
    follower.expect_counts("after updates and deletes", inserted)
    refused = Counter("incomplete-before" for c in follower.changes() if c["op"] in "ud")
    what = f"an incomplete-before for each of {refused.total():,} updates and deletes"
    follower.expect(what, follower.dead_letters(), refused)
    follower.expect_verified()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000, help="in the snapshot, and inserted")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for the logs")
    args, began = parser.parse_args(), time.monotonic()
    postgres, jars = Postgres(), class_path()
    sizes = {WHOLE: args.rows, KEY_ONLY: max(100, args.rows // 10)}

    with ExitStack() as running:
        folder = (args.keep or Path(running.enter_context(tempfile.TemporaryDirectory()))).resolve()
        node = Node(folder / "broker", free_port())
        running.enter_context(node.running())
        running.enter_context(postgres.running(folder / "postgres.log"))
        ((version,),) = postgres.rows("SELECT current_setting('server_version')")
        print(f"PostgreSQL {version}, Debezium {DEBEZIUM_VERSION}", flush=True)
        followers = {}
        for name, rows in sizes.items():
            postgres.execute(f"SELECT setseed(0); {table.create(name)} {table.insert(name, rows)}")
            follower = followers[name] = Follower(folder, node.address, postgres, name)
            running.callback(follower.project.kill_services)
            follower.project.start("trainer")
        followers[WHOLE].project.start("scorer")
        postgres.execute(f"ALTER TABLE {WHOLE} REPLICA IDENTITY FULL")
        running.enter_context(capturing(folder, jars, node.address, postgres))

        follow_whole_rows(followers[WHOLE], sizes[WHOLE])
        follow_keys_only(followers[KEY_ONLY], sizes[KEY_ONLY])
        print(f"{time.monotonic() - began:.0f} s")
        return 1 if any(follower.failures for follower in followers.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
