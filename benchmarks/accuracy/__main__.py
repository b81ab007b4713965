"""The accuracy benchmark. Everyone goes test-then-train, and is graded on the last 75%."""

import argparse
import sys
from pathlib import Path

from benchmarks.accuracy import reuters, tenants
from benchmarks.accuracy.contenders import CONTENDERS, GROUPS
from benchmarks.accuracy.grading import grade
from benchmarks.accuracy.report import Result, report
from benchmarks.accuracy.streams import NAMES, streams

_STREAMS = [*NAMES, *tenants.STREAMS, reuters.NAME]


def main():
    args = _arguments()
    asked = {name for given in args.who for name in GROUPS.get(given, [given])}
    who, results = [name for name in CONTENDERS if name in asked], {}
    # All are read first, so that a bad file stops the run before it has taken minutes.
    for stream in list(streams(args.data, args.more, args.only)):
        found = results[stream.name] = {}
        for name in who:
            if run := CONTENDERS[name].run(stream):
                figures = grade(run.answers, stream.labels)
                found[name] = Result(figures, run.choice, run.seconds_to_choose)
                print(f"{stream.name}, {name}: log loss {figures.log_loss:.3f}", file=sys.stderr)
    tenant_lines = list(tenants.measure(args.data, args.only)) if "init" in who else []
    texts = args.data and args.data / f"{reuters.NAME}.arff"
    has_texts = texts and texts.exists() and "init" in who and reuters.NAME in args.only
    if not (results or tenant_lines or has_texts):
        sys.exit("There is no stream to run.")
    if results:
        report(results, who)
    if tenant_lines:
        print("", *tenants.HEAD, *tenant_lines, sep="\n", end="\n\n")
    if has_texts:
        reuters.measure(texts)


def _arguments():
    parser = argparse.ArgumentParser(prog="./run accuracy", description=__doc__)
    parser.add_argument(
        "more", nargs="*", type=_file_and_label, metavar="FILE:LABEL", help="further CSV files"
    )
    parser.add_argument("--data", type=Path, metavar="DIR", help="see docs/accuracy.md")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=_STREAMS,
        default=_STREAMS,
        metavar="NAME",
        help="streams, of: %(choices)s",
    )
    parser.add_argument(
        "--who",
        nargs="+",
        choices=[*GROUPS, *CONTENDERS],
        default=list(CONTENDERS),
        metavar="NAME",
        help="contenders, of: %(choices)s",
    )
    return parser.parse_args()


def _file_and_label(text):
    path, _, label = text.rpartition(":")
    if not (path and label):
        raise argparse.ArgumentTypeError(f"{text!r} is not FILE:LABEL")
    return Path(path), label


if __name__ == "__main__":
    main()
