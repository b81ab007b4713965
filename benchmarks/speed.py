"""The speed benchmark: `./run benchmark [PART ...]`. Run nothing else meanwhile."""

import argparse
import os
import platform
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import throughput
from benchmarks.against import core, init, release
from benchmarks.avro import avro
from benchmarks.bench import Bench
from benchmarks.calibration import calibrated, weights
from benchmarks.calls import calls
from benchmarks.chosen import chosen, learning
from benchmarks.forgetting import forgetting
from benchmarks.growth import memory, restart, width
from benchmarks.joining import joiner
from benchmarks.latency import latency
from benchmarks.library import library
from benchmarks.pairs import pairs
from benchmarks.release import BASELINE
from benchmarks.rest import rest
from benchmarks.serving_shapes import serving_shapes
from benchmarks.targets import print_targets
from benchmarks.tenants import tenants
from benchmarks.tenfold import tenfold
from benchmarks.vectors import vectors
from benchmarks.waits import demo, evaluate, seed, takeover
from stream_nb.broker.node import Node, free_port
from tests.support.project import QUICK_BROKER

PARTS = {
    **{name: partial(throughput.race, contenders=c) for name, c in throughput.RACES.items()},
    **{
        part.__name__: part
        for part in (forgetting, chosen, learning, pairs, tenfold, serving_shapes, vectors, tenants)
    },
    **{
        part.__name__: part
        for part in (calls, joiner, library, latency, width, memory, restart, rest)
    },
    **{part.__name__: part for part in (calibrated, weights, avro, takeover, evaluate, seed, demo)},
    **{part.__name__: part for part in (core, release, init)},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, metavar="DIR", help="see docs/accuracy.md")
    parser.add_argument(
        "--against", default=BASELINE, metavar="REVISION", help="for `core`, `release` and `init`"
    )
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}")

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}.")
    print(f"Medians of {args.repeats}, with the lowest and the highest.\n")
    with tempfile.TemporaryDirectory() as folder:
        node = Node(
            Path(folder, "broker"), free_port(), QUICK_BROKER | {"log.segment.delete.delay.ms": 0}
        )
        with node.running():
            bench = Bench(Path(folder), node.address, args.data, args.against)
            for part in args.parts or PARTS:
                PARTS[part](bench, args.repeats)
    print_targets(bench.reached)


if __name__ == "__main__":
    main()
