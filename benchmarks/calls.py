"""`serve` in turns with an earlier release, River behind FastAPI, and a bare loop as the floor."""

import asyncio
import itertools
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import msgspec
import numpy as np

from benchmarks.chosen import SCORED, chosen_workloads
from benchmarks.tables import print_table, spread
from benchmarks.targets import Target
from benchmarks.workloads import PASSENGERS
from tests.support import ROOT
from tests.support.web import Server

CALLERS, RATE, SECONDS = 32, 200, 8
_MEDIAN = Target("serve, telco: median time, of the release's", 0.5, is_ceiling=True)
_LATENCY = Target(f"serve at {RATE} calls a second: p99, ms", 10, is_ceiling=True)
_THROUGHPUT = Target(f"serve: calls a second from {CALLERS} callers, of the release's", 1.5)
_ALONE = Target(
    "serve, passengers, one caller: median time, of the release's", 0.5, is_ceiling=True
)
_OURS, _RELEASE = "**stream-nb**", "The release"
_WRK = """
local bodies, at = {}, 0
for line in io.lines("bodies.jsonl") do bodies[#bodies + 1] = line end
function request()
    at = at % #bodies + 1
    return wrk.format("POST", "/predict", {["Content-Type"] = "application/json"}, bodies[at])
end
"""


def calls(bench, repeats):
    for workload in chosen_workloads(bench, {"telco": SCORED["telco"]}):
        figures = _in_turns(bench, workload, repeats, _under_load)
        ours, theirs = (np.median(figures[name], axis=1) for name in (_OURS, _RELEASE))
        ratios = ours / theirs
        bench.reached |= {_MEDIAN: ratios[0], _LATENCY: ours[1], _THROUGHPUT: ratios[2]}
        heads = [
            "Who",
            f"Median at {RATE} a second, ms",
            "p99, ms",
            f"Calls a second from {CALLERS}",
        ]
        forms = (".1f", ".1f", ",.0f")
        print_table(heads, [[name, *map(spread, row, forms)] for name, row in figures.items()])
    figures = _in_turns(bench, PASSENGERS, repeats, _alone)
    bench.reached[_ALONE] = np.median(figures[_OURS]) / np.median(figures[_RELEASE])
    rows = [[name, spread(medians, ".2f")] for name, (medians,) in figures.items()]
    print_table(["Who", "Median for one caller, ms"], rows)


def _in_turns(bench, workload, repeats, measure):
    """Each server's figures, with one entry for each turn."""
    bodies = list(map(msgspec.json.encode, workload.events(5000, seed=2)))
    (bench.folder / "bodies.jsonl").write_bytes(b"\n".join(bodies))
    (bench.folder / "calls.lua").write_text(_WRK)
    with ExitStack() as stack:
        servers = {}
        for name, release in ((_RELEASE, bench.release), (_OURS, None)):
            # The release learns all that it has settings for.
            own = replace(workload, settings=_known_to(release, workload.settings))
            project = bench.project(own, release=release, model=bench.trained(own, release))
            project = stack.enter_context(project)
            servers[name] = Server(project, "serve", "--port")
        project.env["PYTHONPATH"] = str(ROOT)
        for name, peer in (("River behind FastAPI", "web"), ("A bare loop", "bare")):
            arguments = bench.address, bench.new_topic(), bench.training_file(workload)
            program = sys.executable, "-m", f"benchmarks.peers.{peer}"
            servers[name] = Server(project, *arguments, program=program)
        ports = {name: server.ready().port for name, server in servers.items()}
        for port in ports.values():  # Java compiles the broker's code only after many requests.
            _flat_out(bench, port)
        turns = [
            {n: measure(bench, port, bodies) for n, port in ports.items()} for _ in range(repeats)
        ]
    return {name: list(zip(*(turn[name] for turn in turns))) for name in ports}


def _known_to(release, settings):
    return {name: value for name, value in settings.items() if not release or name != "trees"}


def _under_load(bench, port, bodies):
    delays = 1000 * np.array(asyncio.run(_at_a_rate(port, bodies)))
    return *np.percentile(delays, [50, 99]), _flat_out(bench, port)


def _alone(_, port, bodies):
    async def one_after_another():
        call, delays = await _caller(port), []
        for body in bodies[:1000]:
            began = time.perf_counter()
            await call(body)
            delays.append(time.perf_counter() - began)
        return delays

    return (1000 * np.median(asyncio.run(one_after_another())),)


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


def _flat_out(bench, port):
    """The callers are wrk's, as Python's would be the limit themselves."""
    command = ["wrk", "-t1", f"-c{CALLERS}", f"-d{SECONDS // 2}s", "-s", "calls.lua"]
    said = subprocess.check_output(
        [*command, f"http://127.0.0.1:{port}"], cwd=bench.folder, text=True
    )
    assert "Non-2xx" not in said, said
    return float(re.search(r"Requests/sec: +([\d.]+)", said)[1])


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
