"""Checking the model and the predictions against the topics that they came from."""

from collections.abc import Mapping

from stream_nb.model.model import Model
from stream_nb.operations.verify.findings import Findings
from stream_nb.operations.verify.history import History
from stream_nb.operations.verify.joins import audit_joins
from stream_nb.operations.verify.outcomes import Outcomes
from stream_nb.operations.verify.rescoring import (
    PINNED,
    in_order_of_version,
    rescore,
    rescore_pinned,
)
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.labelled_log import all_erasures
from stream_nb.service.model_topic.store import no_model, read_store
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
    history = History(cluster, store, settings, findings) if store.origin else None
    sieve = history.sieve if history else Sieve(settings, all_erasures(cluster, settings, store))
    outcomes.read_events(store.schema, sieve)
    outcomes.read_dead_letters()
    for predictions in in_order_of_version(outcomes.read_predictions()):
        if predictions[0].model.pinned:
            rescore_pinned(predictions, pinned or {}, findings)
        elif history:
            rescore(predictions, history, findings)
    outcomes.conclude()
    if history:
        history.conclude()
    elif findings.checked[PINNED]:
        findings.skip(f"There is no model in {settings.topic('model')}, only pinned ones.")
    else:
        raise no_model(settings)
    audit_joins(cluster, settings, findings, sieve)
    return findings
