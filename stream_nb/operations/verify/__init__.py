"""Checking the model and the predictions against the topics that they came from."""

from collections.abc import Mapping
from functools import cache

from stream_nb.model.model import Model
from stream_nb.operations.verify.findings import Findings
from stream_nb.operations.verify.history import History
from stream_nb.operations.verify.joins import audit_joins
from stream_nb.operations.verify.makers import Makers
from stream_nb.operations.verify.outcomes import Outcomes
from stream_nb.operations.verify.rescoring import (
    PINNED,
    in_order_of_version,
    rescore,
    rescore_pinned,
)
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.labelled_log import all_erasures
from stream_nb.service.model_topic.store import ModelStore, no_model, read_store
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster


def audit(
    cluster: Cluster, settings: Settings, pinned: Mapping[str, Model] | None = None
) -> Findings:
    """Reads each topic once. It may run beside the services. `pinned` has exports by digest."""
    findings = Findings()
    # The services may be writing, so the order matters: the scorers' offsets, then the ends of
    # their outputs, then the model. Each then includes all that the one before refers to.
    outcomes = Outcomes(cluster, settings, findings)
    store = read_store(cluster, settings)
    makers = Makers(cluster, settings, store)
    sieve = Sieve(settings, all_erasures(cluster, settings, store))

    @cache
    def history_of(maker: ModelStore) -> History:
        return History(cluster, maker, settings, findings)

    outcomes.read_events(store.schema, sieve)
    outcomes.read_dead_letters()
    for predictions in in_order_of_version(outcomes.read_predictions()):
        version = predictions[0].model
        if version.pinned:
            rescore_pinned(predictions, pinned or {}, findings)
        elif maker := makers.of(version):
            rescore(predictions, history_of(maker), findings)
        elif version.events:
            findings.skip(
                f"Predictions of the model {version.id}, which is not in the model topic."
            )
    outcomes.conclude()
    for maker in makers.live():
        history_of(maker).conclude()
    if not store.origin:
        if not findings.checked[PINNED]:
            raise no_model(settings)
        findings.skip(f"There is no model in {settings.topic('model')}, only pinned ones.")
    audit_joins(cluster, settings, findings, sieve)
    return findings
