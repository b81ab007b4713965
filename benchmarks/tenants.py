"""The services with 10,000 tenants whose events come mixed, beside the same with one tenant."""

import tracemalloc

from benchmarks.contenders import Contender
from benchmarks.tables import print_table
from benchmarks.targets import Target
from benchmarks.throughput import race
from benchmarks.workloads import Workload
from stream_nb.formats.events.parser import BatchParser
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema

TENANTS, EVENTS_EACH = 10_000, 20
_ATTRIBUTES = {f"c{at}": "category" for at in range(5)}


def with_tenants(tenants):
    def draw(chance, _):
        tenant, label = chance.randrange(tenants), chance.randrange(3)
        values = {name: f"v{chance.randrange(4) + label}" for name in _ATTRIBUTES}
        return values | {"org": f"t{tenant}", "y": f"t{tenant}/queue{label}"}

    name, training = f"{tenants:,} tenants", TENANTS * EVENTS_EACH
    return Workload(name, _ATTRIBUTES, draw, training, 1_000_000, settings={"tenant": "org"})


def tenants(bench, repeats):
    many, one = with_tenants(TENANTS), with_tenants(1)
    for who, task in (("Scorer", "score"), ("Trainer", "test-then-train")):
        ours, alone = (Contender(workload, task, "confluent") for workload in (many, one))
        race(bench, repeats, [ours, alone], {alone: Target(f"{who}: many tenants ÷ one", 0.5)})
    size = _kilobytes_each(many)
    print_table(["Measure", "KB"], [[f"A tenant with {EVENTS_EACH} events", f"{size:.1f}"]])


def _kilobytes_each(workload):
    schema = Schema(label="y", attributes=_ATTRIBUTES, tenant="org")
    batch = BatchParser(schema, labeled=True).batch(list(workload.events(workload.training, 1)))
    tracemalloc.start()
    (model := Model(schema)).learner.learn(batch)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size / len(model.counts.by_tenant()) / 1000
