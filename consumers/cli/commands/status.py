"""`status`: lag, members, the model, its quality and the dead letters."""

from argparse import Namespace
from datetime import timedelta

from stream_nb.operations.compare import ChallengeReport, challenge
from stream_nb.operations.models import MOSTLY_MISSING
from stream_nb.operations.status import MISSED_HISTORY, ModelSummary, StatusReport, read_status
from stream_nb.operations.tenants import ChosenTenant, TenantsReport, has_no_events
from stream_nb.quality.paired import FEWEST_EVENTS
from stream_nb.service.codecs import event_source
from stream_nb.service.configuration import load_settings
from stream_nb.service.dead_letters import REMEDIES
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

from ..terminal import console, decimal, percent, print_json, safe, table
from ..views.models import show_models
from ..views.quality import (
    assumed_delay,
    figures_table,
    show_figures,
    show_input_drift,
    show_live_quality,
    show_served,
)
from . import settings_from, tenant_from

_MOSTLY_MISSING = (
    "Most of these events lack {name}, so the comparison cannot show what it is worth to "
    "{side} model. Fill it in with `seed FILE --replace`. If a joiner writes them, add it to "
    "[joiner] keep."
)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    tenant = tenant_from(args, settings.model_schema)
    with Cluster(settings.kafka) as cluster:
        report = read_status(cluster, settings, tenant)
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

    if len(report["models"]) > 1:
        out.print()
        show_models(report["models"])
    for name in (name for listed in report["models"] for name in listed["mostly_missing"]):
        out.print(safe(MOSTLY_MISSING.format(name)), style="bold")

    if model["age_seconds"] is None:
        out.print("\nNo model yet.")
    elif chosen := report.get("tenant"):
        _show_tenant(chosen, model)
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
    if "tenant" in report:
        if served := report["tenant"]["served"]:
            out.print()
            show_figures("served predictions", served)
    elif "tenants" in report:
        _show_tenants(report["tenants"])
    if warning := report["label_delay_warning"]:
        out.print(f"\n{warning}", style="bold")
    show_input_drift(report["input_drift_details"])

    out.print()
    title = "the latest dead letters" if letters["only_latest"] else "dead letters"
    reasons = [[reason, f"{count:,}"] for reason, count in letters["reasons"].items()]
    out.print(table([title, "events"], reasons) if reasons else "No dead letters.")
    for reason in sorted(REMEDIES.keys() & letters["reasons"]):
        out.print(f"{reason}: {REMEDIES[reason]}")


def _show_tenant(tenant: ChosenTenant, model: ModelSummary) -> None:
    name, size = tenant["name"], "{events:,} events, {classes:,} classes, {values:,} values"
    if tenant["erased"]:
        said = f"The tenant {name!r} is erased, so its labelled events are skipped."
    elif model["events"]:
        said = f"Model {model['id']}, tenant {name!r}: {size.format_map(model)}."
    else:
        said = has_no_events(name)
    console().print("\n" + safe(said))


def _show_tenants(tenants: TenantsReport) -> None:
    out = console()
    out.print(f"\nTenants: {tenants['count']:,}. For one of them, add --tenant NAME.")
    if tenants["erased"] or tenants["skipped_events"]:
        erased = "Erased tenants: {erased:,}. Their labelled events skipped: {skipped_events:,}."
        out.print(erased.format_map(tenants))
    lists = {"worst tenants": tenants["worst"], "worst tenants, as served": tenants["worst_served"]}
    for title, worst in lists.items():
        if worst:
            out.print("", figures_table(title, {found["tenant"]: found for found in worst}))


def against(args: Namespace, settings: Settings) -> ChallengeReport:
    source = event_source(settings)  # first, as a transform is looked for beside the last file read
    other = load_settings(args.against, bootstrap_servers=args.bootstrap_servers)
    return challenge((settings, source), (other, event_source(other)), tenant=args.tenant)


def show_challenge(report: ChallengeReport) -> None:
    out, models, events = console(), report["ids"], report["events"]
    accuracy, loss = report["accuracy"], report["log_loss"]
    out.print(f"\nThis model, {models['this']}, against the other, {models['other']}.")
    for side, names in report["mostly_missing"].items():
        which = "this" if side == "this" else "the other"
        for name in names:
            out.print(safe(_MOSTLY_MISSING.format(name=name, side=which)), style="bold")
    if not (accuracy and loss):
        out.print(f"Too few labelled events to compare: {events}, and it takes {FEWEST_EVENTS}.")
        return
    out.print(f"On the latest {events:,} labelled events, each predicted before it was learned:\n")
    rows = [
        [
            name,
            show(found["this"]),
            show(found["other"]),
            f"{found['difference']:+{form}} ± {found['margin']:{form}}",
            found["better"] or "neither",
        ]
        for name, found, show, form in (
            ("accuracy", accuracy, percent, ".1%"),
            ("log loss", loss, decimal, ".4f"),
            ("average precision", report["average_precision"], decimal, ".4f"),
        )
        if found
    ]
    out.print(table(["", "this", "other", "difference (99% sure)", "better"], rows))
    if report["average_precision"]:
        out.print(safe(f"Average precision is for the class {report['positive']!r}."))
    words = {
        "this": "This model is better, by more than noise.",
        "other": "The other model is better, by more than noise.",
        "mixed": "Each model is better in some figure, by more than noise.",
        "noise": "Neither model is clearly better: the difference could be noise.",
    }
    out.print(f"\n{words[report['verdict']]}")
    out.print(assumed_delay(report["label_delay"]))
    if not report["whole_log"]:
        out.print("Both learned only the latest part of the labelled topic for this comparison.")
