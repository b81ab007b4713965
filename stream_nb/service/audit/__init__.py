"""Checking the model and the predictions against the topics that they came from."""

from stream_nb.service.audit.findings import Findings
from stream_nb.service.audit.history import History
from stream_nb.service.audit.outcomes import Outcomes
from stream_nb.service.audit.rescoring import in_order_of_version, rescore
from stream_nb.service.settings import Settings
from stream_nb.service.state.follower import no_model, read_store
from stream_nb.transport.cluster import Cluster


def audit(cluster: Cluster, settings: Settings) -> Findings:
    """Reads each topic once. It may run beside the services."""
    findings = Findings()
    # The services may be writing, so the order matters: the scorers' offsets, then the ends of
    # their outputs, then the model. Each then includes all that the one before refers to.
    outcomes = Outcomes(cluster, settings, findings)
    store = read_store(cluster, settings)
    if not store.origin:
        raise no_model(settings)

    history = History(cluster, store, settings, findings)
    outcomes.read_events(store.schema)
    outcomes.read_dead_letters()
    for predictions in in_order_of_version(outcomes.read_predictions()):
        rescore(predictions, history, findings)
    outcomes.conclude()
    history.conclude()
    return findings
