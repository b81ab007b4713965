"""Expected failures. Each message gives the cause and the remedy; anything else is a bug."""

from typing import cast

from pydantic import ValidationError


class StreamNBError(Exception):
    """A failure that the user can mend."""


class BadEvent(StreamNBError, ValueError):
    """An event that cannot be used. `reason` is one of a few fixed words, for counting."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class KafkaTrouble(StreamNBError):
    """A failure that may pass. The services answer it by restoring from Kafka."""


def in_field(name: object, error: BadEvent) -> BadEvent:
    """The same error, with the name of its field in front."""
    return BadEvent(error.reason, f"{name}: {error}")


def file_error(error: OSError, message: str) -> StreamNBError:
    """A `StreamNBError` that is also of the system's own kind, such as `FileNotFoundError`."""
    attributes = {"__str__": lambda _: message}
    both = type(type(error).__name__, (StreamNBError, type(error)), attributes)()
    both.errno, both.strerror, both.filename = error.errno, error.strerror, error.filename
    return cast(StreamNBError, both)


def quoted(value: object) -> str:
    """A user's value for a message: escaped, and cut if long."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def summarize(error: ValidationError) -> str:
    """Pydantic's errors on one line. Values are left out, since one may be a secret."""
    findings = []
    for finding in error.errors()[:3]:
        place = ".".join(map(str, finding["loc"]))
        unknown = finding["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        message = "unknown key" if unknown else finding["msg"].removeprefix("Value error, ")
        findings.append(f"{place}: {message}" if place else message)
    return "; ".join(findings)
