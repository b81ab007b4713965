"""A learner and a model that hand each event to its tenant's own."""

from collections.abc import Iterator, Sequence

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.model.batch import Batch
from stream_nb.model.counts import Counts
from stream_nb.model.learner import Learner, Refusals
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.tenants.counts import TenantCounts


class TenantLearner(Learner):
    """It learns only batches, since those name their events' tenants."""

    counts: TenantCounts

    def learn(self, batch: Batch) -> tuple[Counts, Refusals]:
        delta, refusals = self.counts.empty(), Refusals()
        for tenant, rows, part in batch.split(batch.tenants):
            if error := self._lacks_room(tenant):
                refusals |= dict.fromkeys(rows, error)
                continue
            change, refused = self.over(counts := self.counts.of(tenant)).learn(part)
            self.counts.put(tenant, counts, change)
            delta.put(tenant, change, change)
            refusals |= {rows[row]: error for row, error in refused.items()}
        return delta, dict(sorted(refusals.items()))

    def excess_classes(self, batch: Batch) -> Refusals:
        refusals, admitted = Refusals(), 0
        for tenant, rows, part in batch.split(batch.tenants):
            if error := self._lacks_room(tenant, admitted):
                refusals |= dict.fromkeys(rows, error)
            else:
                admitted += tenant not in self.counts.tenants
                refused = self.over(self.counts.of(tenant)).excess_classes(part)
                refusals |= {rows[row]: error for row, error in refused.items()}
        return refusals

    def _lacks_room(self, tenant: str, pending: int = 0) -> BadEvent | None:
        limit = self.schema.limits.tenants
        if tenant in self.counts.tenants or len(self.counts.tenants) + pending < limit:
            return None
        detail = f"the tenant {quoted(tenant)} would pass the limit of {limit:,} tenants"
        return BadEvent("too-many-tenants", detail)


class TenantModel(Model):
    """It holds all tenants' counts. To score or describe, ask for the model `of` one tenant."""

    learner_kind = TenantLearner
    counts: TenantCounts

    def of(self, tenant: str | None) -> Model:
        """Nothing is kept of a tenant but its counts, so its model is put together when asked."""
        model, learner = object.__new__(Model), self.learner.over(self.counts.of(tenant or ""))
        vars(model).update(vars(self), learner=learner, counts=learner.counts, _cache={})
        return model

    def split(self, batch: Batch) -> Iterator[tuple[Model, Sequence[int], Batch]]:
        return ((self.of(tenant), rows, part) for tenant, rows, part in batch.split(batch.tenants))


def new_model(schema: Schema, counts: Counts | None = None) -> Model:
    return (TenantModel if schema.tenant else Model)(schema, counts)


def new_learner(schema: Schema, counts: Counts | None = None) -> Learner:
    return (TenantLearner if schema.tenant else Learner)(schema, counts)
