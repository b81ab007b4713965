"""What it costs to keep tenants apart, against one model with their column as a category."""

from dataclasses import dataclass

from stream_nb.offline.trial.trials import Result

_CLEAR_LEAD = 0.01  # in accuracy


@dataclass(frozen=True)
class Tenancy:
    """How the chosen settings did with each use of the column, on the same rows."""

    as_tenant: Result
    as_category: Result

    @property
    def favours_tenants(self) -> bool:
        """Accuracy decides, and log loss only in a near tie.

        A class that is new to its tenant has no probability, and the log loss of those few events
        would outweigh all others.
        """
        lead = self.as_tenant.accuracy - self.as_category.accuracy
        return lead > 0 if abs(lead) > _CLEAR_LEAD else not self.as_category.beats(self.as_tenant)
