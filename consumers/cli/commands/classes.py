"""`classes` lists the classes, and renames, merges, retires or restores one."""

import logging
from argparse import Namespace

from stream_nb.common.errors import StreamNBError
from stream_nb.operations.classes import Classes, ListedClass
from stream_nb.operations.tenants import has_no_events, tenant_sizes
from stream_nb.service.ledger import SoleWriter
from stream_nb.service.model_topic.store import ModelStore, no_model, read_store
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

from ..terminal import console, print_json, table
from . import UsageError, settings_from, tenant_from

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    topic, tenant = settings.topic("model"), tenant_from(args, settings.model_schema)
    is_change = any(given is not None for given in (args.rename, args.retire, args.restore))
    if is_change and settings.model_schema.tenant and not tenant:
        raise UsageError("Each tenant has its own classes. Say whose this is, with --tenant NAME.")
    with Cluster(settings.kafka) as cluster:
        if not cluster.topics([topic]):
            raise no_model(settings)
        if not is_change:
            _list(args, _store(cluster, settings), tenant)
        elif not args.yes:
            _show(args, [_changed(args, _store(cluster, settings), tenant)])
            log.info("Nothing was changed. To serve the classes like this, add --yes.")
        else:
            with SoleWriter(cluster, settings, "classes", [topic]) as writer:
                store = _store(cluster, settings)
                classes = _changed(args, store, tenant)
                if classes.moves != Classes(store, tenant).moves:
                    writer.commit([store.class_maps.changing(topic, classes.tenant, classes.moves)])
            _show(args, [classes])
            log.info("The classes are served like this from now on.")
    return 0


def _store(cluster: Cluster, settings: Settings) -> ModelStore:
    if not (store := read_store(cluster, settings)).origin:
        raise no_model(settings)
    return store


def _list(args: Namespace, store: ModelStore, tenant: str | None) -> None:
    tenants = [tenant]
    if store.schema.tenant and not tenant:
        tenants = [size["tenant"] for size in tenant_sizes(store.model.counts)]
    listed = [Classes(store, name) for name in tenants]
    if tenant and not listed[0].listed():
        raise StreamNBError(has_no_events(tenant))
    _show(args, listed)


def _changed(args: Namespace, store: ModelStore, tenant: str | None) -> Classes:
    classes = Classes(store, tenant)
    if args.rename:
        classes.rename(*args.rename)
    elif args.retire is not None:
        classes.retire(args.retire)
    else:
        classes.restore(args.restore)
    return classes


def _show(args: Namespace, tenants: list[Classes]) -> None:
    found = [(each.tenant, row) for each in tenants for row in each.listed()]
    if args.json:
        print_json([{**row, "tenant": tenant} if tenant else row for tenant, row in found])
        return
    heads = ["tenant", "class", "served as", "events"]
    rows = [[tenant, *_cells(row)] for tenant, row in found]
    first = 0 if len(tenants) > 1 else 1
    console().print(table(heads[first:], [row[first:] for row in rows], left=3 - first))


def _cells(row: ListedClass) -> list[str]:
    return [row["label"], row["served_as"] or "(retired)", f"{row['events']:,}"]
