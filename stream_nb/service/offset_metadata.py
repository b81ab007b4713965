"""What a scorer stores beside a group offset."""

from contextlib import suppress

from pydantic import BaseModel, ValidationError

from stream_nb.common.records import Committed


class OffsetMetadata(BaseModel):
    topic_id: str
    first: int
    """Where the group began in this partition."""
    partitions: int
    """The topic's size at that time. Partitions added since are read from offset 0."""

    @classmethod
    def of(cls, committed: Committed) -> "OffsetMetadata | None":
        with suppress(ValidationError):  # Kafka's own tools leave none when they move an offset
            return cls.model_validate_json(committed.metadata)
        return None
