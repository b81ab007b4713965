"""`status`: lag, members, the model, its quality and the dead letters."""

from argparse import Namespace
from datetime import timedelta

from stream_nb.operations.status import MISSED_HISTORY, StatusReport, read_status
from stream_nb.transport.cluster import Cluster

from ..terminal import console, print_json, safe, table
from ..views.challenge import show_challenge
from ..views.quality import show_input_drift, show_live_quality, show_served
from . import settings_from
from .challenge import against


def run(args: Namespace) -> int:
    settings = settings_from(args)
    with Cluster(settings.kafka) as cluster:
        report = read_status(cluster, settings)
    compared = against(args, settings) if args.against else None
    if args.json:
        print_json({**report, "against": compared} if compared else report)
    else:
        _show(report)
        if compared:
            show_challenge(compared)
    return 0


def _show(report: StatusReport) -> None:
    out, model, letters = console(), report["model"], report["dead_letters"]
    rows = [[k, c["group"], c["members"], f"{c['lag']:,}"] for k, c in report["consumers"].items()]
    out.print(table(["consumer", "group", "members", "lag"], rows, left=2))

    if model["age_seconds"] is None:
        out.print("\nNo model yet.")
    else:
        size = "{events:,} events, {classes:,} classes, {values:,} values, {bytes:,} bytes"
        age = timedelta(seconds=round(model["age_seconds"]))
        out.print(f"\nModel {model['id']}: {size.format_map(model)}. It last learned {age} ago.")
    if model["missed_offsets"]:
        out.print(MISSED_HISTORY.format(model["missed_offsets"]))
    for name, count in model["over_limit"].items():
        out.print(safe(f"{name}: {count:,} values over the limit counted as missing."))
    if model["class_limit_reached"]:
        out.print("The class limit was reached.")
    if report["quality"]["graded"]:
        out.print()
        show_live_quality(report["quality"])
    if report["served"]:
        out.print()
        show_served(report["served"])
    show_input_drift(report["input_drift_details"])

    out.print()
    title = "the latest dead letters" if letters["only_latest"] else "dead letters"
    reasons = [[reason, f"{count:,}"] for reason, count in letters["reasons"].items()]
    out.print(table([title, "events"], reasons) if reasons else "No dead letters.")
