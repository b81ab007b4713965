"""The table of a service's models."""

from collections.abc import Sequence

from stream_nb.operations.models import ListedModel

from ..terminal import console, safe, table


def show_models(models: Sequence[ListedModel]) -> None:
    def cells(model: ListedModel) -> list[object]:
        state = model["state"] + (", this configuration's" if model["configured"] else "")
        return [model["id"], state, f"{model['events']:,}", f"{model['lag']:,}", model["trainers"]]

    console().print(
        table(["model", "state", "events", "lag", "trainers"], map(cells, models), left=2)
    )
    for model in models:
        if model["differences"] and model["state"] != "dropped":
            differences = "; ".join(model["differences"])
            console().print(safe(f"This configuration differs from {model['id']}: {differences}."))
