"""`erase`: take a tenant out of the model and the joiner for good, or let it in again."""

from argparse import Namespace
from datetime import UTC, datetime, timedelta

from stream_nb.common.errors import quoted
from stream_nb.learning.erasure import Marker, digest_of
from stream_nb.operations import erase
from stream_nb.service.model_topic.store import no_model, read_store
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

from ..terminal import console, table
from . import settings_from, tenant_from

_CENTURY = 100 * 365 * 86_400


def run(args: Namespace) -> int:
    settings, say = settings_from(args), console().print
    tenant = tenant_from(args, settings.model_schema) or ""
    name, marker = quoted(tenant), Marker(digest_of(tenant), args.let_in)
    with Cluster(settings.kafka) as cluster:
        if not cluster.topics([settings.topic("labeled")]):
            raise no_model(settings)
        if args.let_in:
            if args.yes:
                erase.require_joiners_caught_up(cluster, settings, marker)
                erase.send_markers(cluster, settings, marker)
                say(f"Events of {name} are learned again from now on. Erased ones stay erased.")
            else:
                say(f"Nothing was changed. To learn new events of {name} again, add --yes.")
            return 0
        own = read_store(cluster, settings).model.of(tenant)
        say(f"The model has {own.events:,} events of {name}, in {len(own.class_counts)} classes.")
        if args.yes:
            erase.send_markers(cluster, settings, marker)
            _report_progress(cluster, settings, marker)
            say("Its later events and labels are skipped. To end that, run this with --let-in.")
        _show_remainders(erase.remainders(cluster, settings))
        if not args.yes:
            say("", "Nothing was changed. To erase this tenant for good, add --yes.")
    return 0


def _report_progress(cluster: Cluster, settings: Settings, marker: Marker) -> None:
    done = {"trainers": erase.wait_for_trainers(cluster, settings, marker)}
    if erase.uses_joiner(cluster, settings):
        done["joiners"] = erase.wait_for_joiners(cluster, settings, marker)
    for who, has_erased in done.items():
        console().print(
            f"The {who} have erased it."
            if has_erased
            else f"The {who} erase it when they catch up. Run this again to see that they have."
        )


def _show_remainders(remainders: list[erase.Remainder]) -> None:
    def until(seconds: float | None) -> str:
        if seconds is None or seconds > _CENTURY:
            return "you delete them: no age limit is set"
        return f"{datetime.now(UTC) + timedelta(seconds=seconds):%Y-%m-%d %H:%M} UTC"

    console().print(
        "",
        "Erasing leaves the tenant's records in these topics:",
        table(["topic", "kept until"], [[topic, until(kept)] for topic, kept in remainders]),
        "Kafka deletes a whole segment at a time, so it may be later. Older records of the "
        "compacted topics go when Kafka compacts them.",
    )
