"""Measures of the classifier alone. It runs as a script, so that it can import any release.

The arguments are a function's name and a file with its job. It prints the figures as JSON.
"""

import json
import sys
import time
import tracemalloc
from pathlib import Path

import pandas as pd

from stream_nb import NaiveBayes

_TIMED_SECONDS = 1.0


def one_event(events, settings):
    """The model learns most events at once, and is timed on the last tenth."""
    model, known = NaiveBayes(**settings), len(events) * 9 // 10
    ys = [event.pop("y") for event in events]
    model.learn_many(pd.DataFrame(events[:known]), pd.Series(ys[:known]))
    model.predict_proba_one(events[0])
    began, done = time.process_time(), 0
    for x, y in zip(events[known:], ys[known:]):
        model.predict_proba_one(x)
        model.learn_one(x, y)
        done += 1
        if done % 100 == 0 and time.process_time() - began > _TIMED_SECONDS:
            break
    return {"µs to score and learn an event": (time.process_time() - began) / done * 1e6}


def data_frames(events, settings):
    frame, model = pd.DataFrame(events * 100), NaiveBayes(**settings)
    arguments = {"learn_many": (frame, frame.pop("y")), "predict_proba_many": (frame,)}
    figures = {}
    for method, given in arguments.items():
        began = time.process_time()
        getattr(model, method)(*given)
        figures[f"µs a row in `{method}`"] = (time.process_time() - began) / len(frame) * 1e6
    return figures


def memory(events, settings):
    frame = pd.DataFrame(events)
    labels = frame.pop("y")
    tracemalloc.start()
    model = NaiveBayes(**settings)
    model.learn_many(frame, labels)
    model.predict_proba_one(frame.iloc[0].to_dict())
    held, peak = tracemalloc.get_traced_memory()
    return {"MB held": held / 1e6, "MB at the peak": peak / 1e6}


if __name__ == "__main__":
    probe, job = globals()[sys.argv[1]], json.loads(Path(sys.argv[2]).read_text())
    print(json.dumps(probe(**job)))
