"""The growth table: time and peak memory for each shape, at one size and at ten times that."""

import logging
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks import shapes
from benchmarks.tables import print_table

SHAPES = [
    ("Train on 3,000 events: attributes", shapes.attributes, 200, 2000),
    ("The same with pairs (190 and 2,016): attributes", shapes.paired_attributes, 20, 64),
    ("Train on 100,000 events: half-life", shapes.half_life, 300, 30),
    ("Train on an id: distinct values", shapes.distinct_values, 300_000, 3_000_000),
    ("Score 1,000 texts of 15 KB: classes", shapes.classes_of_text, 100, 1000),
    ("Score 1,000 texts on 77 classes: KB each", shapes.length_of_text, 10, 100),
]


def tenfold(*_):
    rows = []
    for title, shape, *sizes in SHAPES:
        (time_1, peak_1), (time_10, peak_10) = (_in_new_process(shape, size) for size in sizes)
        both = " and ".join(f"{size:,}" for size in sizes)
        rows.append([title, both, f"{time_1:.2f} and {time_10:.2f}", f"{peak_1} and {peak_10}"])
    print_table(["Job, and what grows", "Sizes", "Processor seconds", "Peak MB"], rows)


def _in_new_process(shape, size):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure, shape, size).result()


def _measure(shape, size):
    logging.disable(logging.WARNING)
    next(steps := shape(size))
    began = time.process_time()
    next(steps, None)
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
