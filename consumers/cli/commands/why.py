"""`why` explains an id's latest prediction, with the evidence of the model that made it."""

from argparse import Namespace
from datetime import UTC, datetime

from msgspec import structs

from stream_nb.common.errors import StreamNBError
from stream_nb.operations.why import Why, explain
from stream_nb.operations.why.finding import find_latest
from stream_nb.service.pinning import Pin
from stream_nb.transport.cluster import Cluster

from ..terminal import console, percent, print_json, progress_bar, safe
from ..views.explanation import show_explanation
from . import UsageError, settings_from, tenant_from


def run(args: Namespace) -> int:
    settings = settings_from(args)
    if not (name := args.id.strip()):
        raise UsageError("The id is empty.")
    tenant = tenant_from(args, settings.model_schema)
    if settings.model_schema.tenant and not tenant:
        raise UsageError("Each tenant has its own ids. Say whose this is, with --tenant NAME.")
    exports = {pin.digest: pin.model for pin in map(Pin.load, args.model or ())}
    with Cluster(settings.kafka) as cluster, progress_bar() as bar:
        task = bar.add_task("")

        def progress(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total)

        search = find_latest(cluster, settings, name, progress, tenant)
        if not search.found:
            raise StreamNBError(search.not_found(name))
        why = explain(cluster, settings, search.found, progress, exports)
    if args.json:
        print_json(why)
    else:
        _show(why)
    return 0


def _show(why: Why) -> None:
    out, sent = console(), datetime.fromtimestamp(why.time // 1000, UTC)
    whose = f" of the tenant {why.tenant!r}" if why.tenant else ""
    made = f"{why.id}{whose}, sent at {sent:%Y-%m-%d %H:%M:%S} UTC, was scored by a model of"
    out.print(safe(f"{made} {why.model.events:,} events.") + "\n")
    if explanation := why.explanation():
        show_explanation(explanation, why.account, why.words)
    else:
        out.print(safe(f"It said {_answer(why.prediction, why.probabilities)}. {why.unexplained}"))
    if (today := why.today) and today.model != structs.replace(why.model, top=None, classes=None):
        said = _answer(today.prediction, today.probabilities)
        out.print("\n" + safe(f"Today's model, of {today.model.events:,} events, says {said}."))


def _answer(prediction: str | None, probabilities: dict[str, float]) -> str:
    if prediction is None:
        return "nothing"
    return f"{prediction} ({percent(probabilities.get(prediction))})"
