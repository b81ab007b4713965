"""The formats that predictions are published in. Each is made from their JSON, and read as it."""

from typing import Literal

from msgspec.structs import replace

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.formats.events.codecs.base import Codec
from stream_nb.formats.events.codecs.framed import BY_ID
from stream_nb.formats.predictions.avro import Avro, from_avro
from stream_nb.formats.predictions.framed import JsonSchema, OutputFormat
from stream_nb.formats.predictions.record import Prediction, decode_prediction, to_json

FormatName = Literal["json", "avro", "json-schema"]
FRAMED_FORMATS: dict[FormatName, type[OutputFormat]] = {"avro": Avro, "json-schema": JsonSchema}


class PredictionReader:
    """Reads the predictions topic in any format, as one may follow another there."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec

    def read(self, record: Record) -> Prediction:
        return decode_prediction(self._json(record))

    def as_json(self, record: Record) -> Record:
        """The record with plain JSON as its value, or unchanged if that cannot be had."""
        try:
            return replace(record, value=self._json(record))
        except BadEvent:
            return record

    def _json(self, record: Record) -> bytes | None:
        if not (record.value or b"").startswith(BY_ID):
            return record.value
        return to_json(from_avro(self._codec.decode(record)))
