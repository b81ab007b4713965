"""`model` shows or exports what has been learned, and lists or drops the service's models."""

import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence

from stream_nb.common.errors import StreamNBError
from stream_nb.formats.stored import export
from stream_nb.model.class_map import ClassMap
from stream_nb.model.description import AttributeReport, highlights
from stream_nb.model.model import Model
from stream_nb.operations import models
from stream_nb.operations.status import LiveModelReport, describe_store
from stream_nb.operations.tenants import TenantSize, has_no_events
from stream_nb.service.labelled_log import what_retention_removed
from stream_nb.service.model_topic.store import ModelStore, no_model, read_model, read_store
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

from ..terminal import console, decimal, print_json, safe, table
from ..views.models import show_models
from ..views.quality import show_live_quality
from . import settings_from, tenant_from

log = logging.getLogger(__name__)
_MOST_VALUES = 20
_MOST_CLASSES = 8
_MOST_TENANTS = 20


def run(args: Namespace) -> int:
    settings = settings_from(args)
    with Cluster(settings.kafka) as cluster:
        store = read_store(cluster, settings)
        if args.list or args.drop:
            _manage(args, cluster, settings, store)
            return 0
    tenant = tenant_from(args, store.schema)
    events = store.model.of(tenant).events if tenant else store.model.counts.events
    # As JSON, a trainer's empty model is an answer too.
    if not (events or (args.json and store.origin)):
        if tenant and store.origin:
            raise StreamNBError(has_no_events(tenant))
        raise no_model(settings)
    if args.export:
        model = store.model_to_keep()
        export.save(args.export, _only(tenant, model) if tenant else model, store.scoring)
        log.info("Wrote the model of %d events to %s.", events, args.export)
    if args.json:
        print_json(describe_store(store, store.scoring.alpha, tenant))
    elif not args.export:
        report = describe_store(store, store.scoring.alpha, tenant)
        show_model(report)
        if report["quality"]["graded"]:
            console().print()
            show_live_quality(report["quality"])
    return 0


def _manage(args: Namespace, cluster: Cluster, settings: Settings, store: ModelStore) -> None:
    if not store.catalog.entries:
        raise no_model(settings)
    if args.list:
        show = print_json if args.json else show_models
        show(models.list_models(cluster, settings, store))
    elif not (entry := models.droppable(cluster, settings, store, args.drop)):
        log.info("The model %s is dropped already.", args.drop)
    else:
        if removed := what_retention_removed(cluster, read_model(cluster, settings, store, entry)):
            log.warning(
                "%s Without its counts, no prediction of this model can be explained.", removed
            )
        if args.yes:
            models.drop(cluster, settings, store, entry)
            log.info("Dropped the counts of the model %s.", args.drop)
        else:
            log.info(
                "Nothing was changed. To drop the counts of the model %s, add --yes.", args.drop
            )


def _only(tenant: str, model: Model) -> Model:
    """A model with the shared weights, and no other tenant's counts."""
    alone = Model(model.schema, model.counts.of_tenant(tenant))
    alone.weights = model.weights
    if moves := model.class_map.tenants.get(tenant):
        alone.class_map = ClassMap({tenant: moves}, model.class_map.version)
    return alone


def show_model(model: LiveModelReport) -> None:
    out = console()
    title = "Model {id} predicts {label}"
    if "tenant" in model:
        title += " for the tenant {tenant!r}"
    title += ". It has learned {events:,} events; alpha is {alpha:g}."
    if model["model"] == "aode":
        title += " It also counts pairs, which are not shown."
    if model["half_life"]:
        title += " Its probabilities forget with a half-life of {half_life:g}."
    out.print(safe(title.format_map(model)) + "\n")
    if "tenants" in model:
        _show_sizes(model["tenants"])
    else:
        _show_tables(model)
    if model["class_limit_reached"]:
        out.print("\nThe class limit was reached: events of further classes became dead letters.")


def _show_sizes(tenants: Sequence[TenantSize]) -> None:
    rows = [[t["tenant"], f"{t['events']:,}", f"{t['classes']:,}"] for t in tenants[:_MOST_TENANTS]]
    console().print(table(["tenant", "events", "classes"], rows), "")
    if len(tenants) > len(rows):
        console().print(f"These are the largest of {len(tenants):,} tenants; --json has all.")
    console().print("For a tenant's probabilities, add --tenant NAME.")


def _show_tables(model: LiveModelReport) -> None:
    out, counts = console(), model["classes"]
    commonest = sorted(counts, key=counts.__getitem__, reverse=True)[:_MOST_CLASSES]
    classes = [label for label in counts if label in commonest]
    rows: list[Sequence[str]] = [
        ["", "events", *(f"{counts[label]:,}" for label in classes)],
        ["", "prior", *(decimal(model["priors"][label], 6) for label in classes)],
    ]
    for name, attribute in model["attributes"].items():
        rows.append([])
        rows += (
            [name if place == 0 else "", *row]
            for place, row in enumerate(_attribute_rows(attribute, classes))
        )
    out.print(table(["attribute", "P(value | class)", *classes], rows, left=2))

    if len(counts) > len(classes):
        out.print(f"\nThese are the commonest of {len(counts):,} classes; --json has all.")


def _attribute_rows(attribute: AttributeReport, classes: list[str]) -> Iterator[list[str]]:
    if fitted := attribute.get("gaussians"):
        yield ["mean", *(f"{fitted[label]['mean']:.6g}" for label in classes)]
        yield ["sd", *(f"{fitted[label]['sd']:.6g}" for label in classes)]
        return
    if "counts" not in attribute:
        yield ["events with one", *(f"{attribute['observed'][label]:,}" for label in classes)]
        return
    shown = highlights(attribute, _MOST_VALUES)
    for value in shown:
        yield [value, *(decimal(attribute["probabilities"][value][c], 6) for c in classes)]
    if not shown:
        yield ["(no value yet)"]
    if more := len(attribute["counts"]) - len(shown):
        yield [f"(and {more:,} more)"]
    if attribute["over_limit"]:
        yield [f"({attribute['over_limit']:,} over the limit, counted as missing)"]
