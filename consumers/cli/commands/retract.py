"""`retract`: find learned events, show what would change, and with --yes take them back."""

import logging
import sys
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime

from stream_nb.common.errors import quoted
from stream_nb.common.values import canonical, id_text
from stream_nb.model.attributes.set import Set
from stream_nb.model.schema import Schema
from stream_nb.operations.classes import label_counts
from stream_nb.operations.retract.periods import periods
from stream_nb.operations.retract.search import Found, Search, Selection
from stream_nb.service.labelled_log import what_retention_removed
from stream_nb.service.ledger import SoleWriter
from stream_nb.service.model_topic.store import no_model
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

from ..terminal import console, list_lines, percent, table
from . import UsageError, settings_from, tenant_from

log = logging.getLogger(__name__)

_MOST_CLASSES = 1000
_WHICH_TIME = (
    "--between goes by the timestamps of Kafka's records, not by a field. "
    "The rows of a file have the time at which they were sent."
)
_WHAT_STAYS = (
    "The events themselves stay in the topics until retention removes them. The quality figures "
    "stay as they were."
)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    selection = _selection(args, settings.model_schema)
    topics = [settings.topic("labeled")]
    with Cluster(settings.kafka) as cluster:
        if not cluster.topics(topics):
            raise no_model(settings)
        with (
            SoleWriter(cluster, settings, "retract", topics)
            if args.yes
            else nullcontext() as writer
        ):
            search = Search(cluster, settings, tuple(selection.where))
            kinds = search.store.schema.attributes
            sets = [name for name, kind in kinds.items() if isinstance(kind, Set)]
            found = search.find(replace(selection, sets=sets).matches)
            if removed := what_retention_removed(cluster, search.store):
                log.warning("%s Earlier events cannot be found.", removed)
            status = _report_unknown(selection, search)
            if not found:
                if search.names:
                    log.info("No learned event matches: all are taken back already.")
                return status
            _show(found, search)
            if not writer:
                _show_periods(found, search, settings)
                log.info(
                    "Nothing was changed. To take back all these %d events, add --yes.", len(found)
                )
                return status
            for event in found:
                writer.add(search.retraction(event))
                if writer.is_full:
                    writer.commit()
            writer.commit()
    log.info("Sent %d retractions, which the trainers unlearn. %s", len(found), _WHAT_STAYS)
    return status


def _selection(args: Namespace, schema: Schema) -> Selection:
    if not (args.id or args.between or args.where or args.tenant):
        raise UsageError("Say which events: --id, --between or --where.")
    if args.between and args.between[0] >= args.between[1]:
        raise UsageError("--between takes the earlier time first.")
    where = defaultdict(set)
    for path, value in args.where or ():
        # Tenants' names differ by case, and other values do not.
        where[path].add(id_text(value) if path == schema.tenant else canonical(value))
    tenants = where.pop(schema.tenant, set())
    if tenant := tenant_from(args, schema):
        if tenants - {tenant}:
            raise UsageError("--tenant and --where name different tenants.")
        tenants = {tenant}
    if args.id and schema.tenant and not tenants:
        raise UsageError("Each tenant has its own ids. Say whose these are, with --tenant NAME.")
    ids = {id_text(name) or "" for name in args.id or ()}
    return Selection(ids, args.between and tuple(args.between), where, tenants=tenants)


def _report_unknown(selection: Selection, search: Search) -> int:
    """The exit status. Finding what is taken back already is a success, so runs can repeat."""
    unknown = sorted(map(quoted, set(selection.ids) - search.names))
    if not search.names:
        log.error("No learned event matches, and none ever did.")
        if selection.between:
            log.info(_WHICH_TIME)
    elif unknown:
        log.error("No learned event matches %d id(s): %s.", len(unknown), ", ".join(unknown[:10]))
    return 1 if unknown or not search.names else 0


def _show(found: Sequence[Found], search: Search) -> None:
    def cells(found: Found) -> list[object]:
        sent = datetime.fromtimestamp(max(0, found.record.time) / 1000, UTC)
        named = [found.event.name or "-", found.label, sent.isoformat(timespec="seconds")]
        return [*named, found.tenant] if found.tenant else named

    list_lines(map(cells, found))
    model, waiting = search.store.model, search.waiting
    heads, rows = ["tenant", "class", "events in the model", "change"], []
    for (tenant, label), count in Counter((f.tenant, f.label) for f in found).most_common():
        name = search.store.spelled(tenant, label) or label
        learned = label_counts(search.store, tenant).get(name, 0) + waiting[tenant, label]
        rows.append([tenant, name, f"{learned:,}", f"-{count:,}"])
    if not model.schema.tenant:
        heads, rows = heads[1:], [row[1:] for row in rows]
    sys.stdout.flush()
    console().print("", table(heads, rows[:_MOST_CLASSES], left=len(heads) - 2))
    if more := rows[_MOST_CLASSES:]:
        console().print(f"... and {len(more):,} more classes.")
    if any(waiting.values()):
        console().print("The trainers are behind. These figures are for when they have caught up.")


def _show_periods(found: Sequence[Found], search: Search, settings: Settings) -> None:
    records = [event.record for event in found]
    rows = [
        [f"{datetime.fromtimestamp(start / 1000, UTC):%Y-%m-%d %H:%M}", f"{n:,}", percent(agreed)]
        for start, n, agreed in periods(records, search.store, settings)
    ]
    if len(rows) > 1:
        console().print("", table(["from (UTC)", "events", "model agrees"], rows))
