"""Serving an exported model in place of the live one."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from stream_nb.common.errors import StreamNBError
from stream_nb.formats.stored import export
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings


@dataclass(frozen=True)
class Pin:
    """An exported model that was loaded to be served."""

    path: Path
    digest: str
    """The start of the file's SHA-256, by which predictions name it."""
    model: Model
    scoring: Scoring

    @classmethod
    def load(cls, path: Path) -> "Pin":
        data = export.read(path)
        return cls(path, hashlib.sha256(data).hexdigest()[:16], *export.decode(data, path))

    def scoring_under(self, settings: Settings) -> Scoring:
        """Return the file's scoring, overridden by the settings. Raise if the model is empty."""
        if not self.model.counts.events:
            raise StreamNBError(f"The model in {self.path} has learned nothing.")
        return self.scoring.model_copy(update=settings.scoring.model_dump(exclude_unset=True))

    def applied_to(self, settings: Settings) -> Settings:
        """Return the settings to serve this model with. Raise if it does not fit them."""
        scoring = self.scoring_under(settings)
        # A joiner passes a prediction's attributes on to the live model, so they must be its own.
        schema = settings.model_schema.completed(self.model.schema)
        if differences := _inputs(schema).differences(_inputs(self.model.schema)):
            raise StreamNBError(
                f"The model in {self.path} does not fit these settings: {'; '.join(differences)}. "
                "Use a configuration with the same label, attributes and tenant."
            )
        return settings.model_copy(update={"model_schema": schema, "scoring": scoring})


class PinnedStore(ModelStore):
    """Holds a model that came from no topic, so its version has no offsets."""

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(settings.model_copy(update={"model_schema": model.schema}))
        self._sum = model


def _inputs(schema: Schema) -> Schema:
    return Schema(label=schema.label, attributes=schema.attributes, tenant=schema.tenant)
