"""What doing nothing costs."""

import time
import timeit

import psutil

from benchmarks.tables import print_table, spread
from benchmarks.workloads import PASSENGERS
from stream_nb.service.settings import CONSUMER_INPUTS


def rest(bench, repeats):
    rows = []
    for client in ("confluent", "kafka-python"):
        with bench.project(PASSENGERS, client) as project:
            project.train(PASSENGERS.events(100, seed=1))
            services = {role: project.start(role).wait_for("Reading") for role in CONSUMER_INPUTS}
            processes = {role: psutil.Process(s.process.pid) for role, s in services.items()}
            time.sleep(2)
            for process in processes.values():
                process.cpu_percent()
            time.sleep(15)
            rows += [
                [f"Idle {role}, {client}", f"{p.cpu_percent():.1f}% of a core"]
                for role, p in processes.items()
            ]
    seconds = timeit.repeat(lambda: project.run("--help"), repeat=3 * repeats, number=1)
    print_table(["At rest", "Cost"], [*rows, ["`stream-nb --help`", f"{spread(seconds, '.3f')} s"]])
