"""The accuracy benchmark: stream-nb beside its peers, all graded by the same code."""
