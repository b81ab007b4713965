"""`erase`: take a tenant or a person out of the service for good, or let them in again."""

import logging
import time
from argparse import Namespace
from collections.abc import Callable, Mapping
from functools import partial

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.common.times import in_words
from stream_nb.common.values import canonical, id_text
from stream_nb.operations import erase
from stream_nb.service.erasure.rules import Erasure
from stream_nb.service.erasure.topic import LOOK_SECONDS, read_erasures
from stream_nb.service.joining.checkpoints import read_checkpoints
from stream_nb.service.labelled_log import what_retention_removed
from stream_nb.service.model_topic.catalog import trainers_of
from stream_nb.service.model_topic.store import ModelStore, fill, no_model, read_store
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

from ...joiner import Joiner
from ...runtime.loop import CommitLoop
from ...runtime.session import Options
from ...runtime.step import Step
from ...trainer import Trainer
from ..terminal import console, safe, table
from . import UsageError, settings_from, tenant_from

log = logging.getLogger(__name__)
_LONGEST_WAIT, _PAUSE = 60.0, 0.2


def run(args: Namespace) -> int:
    settings = settings_from(args)
    tenant, where = _selection(args, settings)
    erasure = erase.new_erasure(settings, tenant, where)
    with Cluster(settings.kafka) as cluster:
        if not cluster.topics([settings.topic("labeled")]):
            raise no_model(settings)
        if args.let_in:
            _let_in(cluster, settings, erasure, args.yes)
            return 0
        tracer = erase.IdTracer(cluster, settings, erasure)
        if where:
            tracer.trace()
            learned, lacking = _describe_person(cluster, settings, erasure, "=".join(args.where))
        else:
            learned, lacking = _describe_tenant(cluster, settings, tenant), 0
        if not learned and erase.in_force(cluster, settings, erasure):
            _say("This erasure is in force already.")
        elif not learned:
            _say("No learned event matches. If you expected some, check the spelling.")
        if args.yes:
            erase.list_erasure(cluster, settings, erasure)
            time.sleep(2 * LOOK_SECONDS)  # Every process then obeys it.
            if where:
                tracer.trace()
                erase.list_erasure(cluster, settings, erasure)
            for who, is_done in _have_obeyed(cluster, settings).items():
                _say(_progress(who, is_done, learned, lacking))
            _say("Later events and labels are skipped. To end that, run this with --let-in.")
        _show_remainders(erase.remainders(cluster, settings))
    if not args.yes:
        console().print("\nNothing was changed. To erase this for good, add --yes.")
    if where and lacking:
        raise StreamNBError(
            f"The erasure is incomplete: {lacking:,} learned events lack the field "
            f"{quoted(where[0])}, so some may be this person's. Erase those with --where "
            f"{settings.id}=ID. If a joiner writes them, add the field to [joiner] keep."
        )
    return 0


def _selection(args: Namespace, settings: Settings) -> tuple[str | None, tuple[str, str] | None]:
    tenant = tenant_from(args, settings.model_schema)
    if not args.where:
        if not tenant:
            raise UsageError("Say whom to erase: --tenant NAME or --where FIELD=VALUE.")
        return tenant, None
    path, value = args.where
    if not (path and (text := canonical(value))):
        raise UsageError("--where needs a field and a value, such as customer=4711.")
    if path != settings.model_schema.tenant:
        return tenant, (path, text)
    if tenant not in (None, id_text(value)):
        raise UsageError("--tenant and --where name different tenants.")
    return id_text(value), None


def _describe_tenant(cluster: Cluster, settings: Settings, tenant: str | None) -> int:
    """Returns how many of its events the model has."""
    own = read_store(cluster, settings).model.of(tenant)
    size = f"{own.events:,} events of {quoted(tenant)}, in {len(own.class_counts)} classes"
    _say(f"The model has {size}.")
    return own.events


def _describe_person(
    cluster: Cluster, settings: Settings, erasure: Erasure, who: str
) -> tuple[int, int]:
    """Returns how many learned events are this person's, and how many lack the field."""
    store = read_store(cluster, settings)
    found = erase.survey(cluster, settings, store, erasure)
    if found.without_field and not (found.with_field or erasure.ids):
        raise StreamNBError(
            f"Nothing was erased: the {found.without_field:,} learned events lack the field "
            f"{quoted(erasure.field)}, and no other event has this value. Check its name. If a "
            "joiner writes the events, add it to [joiner] keep."
        )
    _say(f"The labelled topic has {found.covered:,} events of {quoted(who)} to take back.")
    if removed := what_retention_removed(cluster, store):
        _say(f"{removed} Earlier events cannot be found, so their counts stay in the model.")
    return found.covered, max(0, found.without_field)


def _let_in(cluster: Cluster, settings: Settings, erasure: Erasure, is_meant: bool) -> None:
    if not is_meant:
        _say("Nothing was changed. To learn such events again, add --yes.")
        return
    for who, is_done in _have_obeyed(cluster, settings).items():
        if not is_done:
            raise StreamNBError(f"The {who} have not erased it yet. Try again when they have.")
    if erase.let_in(cluster, settings, erasure):
        time.sleep(2 * LOOK_SECONDS)
        _say("Such events are learned from now on. To have erased ones back, send them again.")
    else:
        _say("No such erasure is in force, so such events are learned.")


def _have_obeyed(cluster: Cluster, settings: Settings) -> dict[str, bool]:
    """Sees to it that all models and the joiner's state obey all erasures, and says if they do."""
    erasures, done = read_erasures(cluster, settings), dict[str, bool]()
    store = read_store(cluster, settings)

    def has_obeyed(number: int) -> bool:
        own = fill(cluster, settings, ModelStore(settings, with_samples=False, number=number))
        return all(map(own.has_obeyed, erasures))

    def joins_have_obeyed() -> bool:
        queue = read_checkpoints(cluster, settings).of("joiner_queue")
        return all(checkpoint.erasures >= len(erasures) for checkpoint in queue)

    for entry in store.catalog.live:
        own = settings.model_copy(update={"model_schema": entry.schema})
        group = trainers_of(settings.topic("model"), entry.number)
        is_done = _see_to(cluster, own, Trainer, group, partial(has_obeyed, entry.number))
        done["trainers"] = done.get("trainers", True) and is_done
    if read_checkpoints(cluster, settings):
        done["joiners"] = _see_to(
            cluster, settings, Joiner, settings.group("joiner"), joins_have_obeyed
        )
    return done


def _see_to(
    cluster: Cluster, settings: Settings, kind: type[Step], group: str, is_done: Callable[[], bool]
) -> bool:
    """Waits for the running services. If there is none, it does their part by itself."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        if not cluster.members(group):
            CommitLoop(kind, settings, Options(until_idle=True, only_erases=True)).run()
        if is_done():
            return True
        time.sleep(_PAUSE)
    return False


def _progress(who: str, is_done: bool, learned: int, lacking: int) -> str:
    if not is_done:
        return f"The {who} are still erasing it. Run this again to see that they have."
    if lacking:
        return f"The {who} took out what could be found."
    return f"The {who} have erased it." if learned else f"The {who} hold nothing of it."


def _show_remainders(gone_by: Mapping[str, int | None]) -> None:
    unlimited = "no age limit is set"
    rows = [[topic, in_words(time) if time else unlimited] for topic, time in gone_by.items()]
    console().print(
        "\nThe records themselves stay in these topics:", table(["topic", "kept until"], rows)
    )
    if all(times := [time or 0 for time in gone_by.values()]):
        _say(f"The last copy is gone by {in_words(max(times))}.")
    else:
        _say("To have the last copy deleted, set retention.ms on each topic that has no limit.")


def _say(text: str) -> None:
    console().print(safe(text))
