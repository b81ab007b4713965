"""`serve` on telco with the settings that `init` chooses, beside River behind FastAPI."""

import asyncio
import itertools
import re
import sys
import time

import msgspec
import numpy as np

from benchmarks.chosen import SCORED, chosen_workloads
from benchmarks.tables import print_table, spread
from benchmarks.targets import Target
from tests.support import ROOT
from tests.support.web import Server

CALLERS, RATE, SECONDS = 32, 200, 8
_LATENCY = Target(f"serve at {RATE} calls a second: p99, ms", 10, is_ceiling=True)
_THROUGHPUT = Target(f"serve: calls a second from {CALLERS} callers", 2000)


def calls(bench, repeats):
    for workload in chosen_workloads(bench, {"telco": SCORED["telco"]}):
        training, model = bench.training_file(workload), bench.trained(workload)
        bodies = list(map(msgspec.json.encode, workload.events(5000, seed=2)))
        with bench.project(workload, model=model) as project:
            project.env["PYTHONPATH"] = str(ROOT)
            peer = (sys.executable, "-m", "benchmarks.peers.web")
            servers = {
                "**stream-nb**": Server(project, "serve", "--port"),
                "River": Server(project, bench.address, bench.new_topic(), training, program=peer),
            }
            ports = {name: server.ready().port for name, server in servers.items()}
            for _ in range(3):  # Java compiles the broker's code only after thousands of requests.
                asyncio.run(_flat_out(ports["**stream-nb**"], bodies))
            turns = [
                {n: _measure(port, bodies) for n, port in ports.items()} for _ in range(repeats)
            ]
        rows = {name: list(zip(*(turn[name] for turn in turns))) for name in ports}
        _, latency, throughput = map(np.median, rows["**stream-nb**"])
        bench.reached |= {_LATENCY: latency, _THROUGHPUT: throughput}
        heads = [
            "Who",
            f"Median at {RATE} a second, ms",
            "p99, ms",
            f"Calls a second from {CALLERS}",
        ]
        forms = (".1f", ".1f", ",.0f")
        print_table(heads, [[name, *map(spread, row, forms)] for name, row in rows.items()])


def _measure(port, bodies):
    delays = 1000 * np.array(asyncio.run(_at_a_rate(port, bodies)))
    return *np.percentile(delays, [50, 99]), asyncio.run(_flat_out(port, bodies))


async def _at_a_rate(port, bodies):
    """Calls go out on a schedule, whether or not the earlier ones have been answered."""
    callers, delays = asyncio.Queue(), []
    for _ in range(CALLERS):
        callers.put_nowait(await _caller(port))

    async def timed(body):
        began = time.perf_counter()
        await (call := await callers.get())(body)
        delays.append(time.perf_counter() - began)
        callers.put_nowait(call)

    async with asyncio.TaskGroup() as group:
        began = time.perf_counter()
        for number, body in zip(range(RATE * SECONDS), itertools.cycle(bodies)):
            await asyncio.sleep(began + number / RATE - time.perf_counter())
            group.create_task(timed(body))
    return delays


async def _flat_out(port, bodies):
    source, end = itertools.cycle(bodies), time.perf_counter() + SECONDS / 2

    async def keep_calling():
        call, done = await _caller(port), 0
        while time.perf_counter() < end:
            await call(next(source))
            done += 1
        return done

    return sum(await asyncio.gather(*(keep_calling() for _ in range(CALLERS)))) / (SECONDS / 2)


async def _caller(port):
    """A bare connection. An HTTP library would take more of the two cores than the server does."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = b"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"

    async def call(body):
        writer.write(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
        heads = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", heads)[1]))
        assert b"probabilities" in answer and b'"recorded":false' not in answer, answer

    return call
