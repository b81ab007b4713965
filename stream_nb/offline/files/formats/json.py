"""JSON Lines, and a JSON array of objects."""

import json
import re
from collections.abc import Iterator

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.formats.events.codecs.json import decode
from stream_nb.offline.files.formats.base import Content, Contents, Request
from stream_nb.offline.files.opening import LONGEST_LINE

_VISIBLE = re.compile(r"\S")
_find_end = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


def read_lines(lines: Iterator[str], first: str, request: Request) -> Contents:
    request.refuse_names("JSON")
    if first == "{":
        raise StreamNBError(
            "it is one JSON object. Give an array of objects, or one object on each line "
            "(JSON Lines), for example with `jq -c '.rows[]'`."
        )
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, _content(line)


def read_array(pieces: Iterator[str], request: Request) -> Contents:
    request.refuse_names("JSON")
    text = _Window(pieces)
    while text.peek():  # files that were joined end to end hold several arrays
        text.take("[")
        while text.peek() != "]":
            yield text.line, _content(text.take_value())
            if text.peek() != "]":
                text.take(",")
        text.take("]")


def _content(text: str) -> Content:
    try:
        return decode(text.encode())
    except BadEvent as error:
        return error


class _Window:
    """Moves over a document, and holds little more than the value that is being read."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._text, self._at, self.line = pieces, "", 0, 1

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while not (visible := _VISIBLE.search(self._text, self._at)):
            self._move(len(self._text))
            if not self._extend():
                return ""
        self._move(visible.start())
        return visible[0]

    def take(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise self._broken(f"expected {mark!r}, not {repr(found) if found else 'the end'}")
        self._move(self._at + 1)

    def take_value(self) -> str:
        while True:
            try:
                return self._move(_find_end(self._text, self._at)[1])
            except (ValueError, RecursionError) as error:
                if len(self._text) - self._at > LONGEST_LINE or not self._extend():
                    raise self._broken(getattr(error, "msg", "too deeply nested")) from None

    def _move(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self.line += passed.count("\n")
        return passed

    def _extend(self) -> bool:
        """Double the text in the window, so that a long value is not parsed once a line."""
        held = [self._text[self._at :]]
        wanted = max(len(held[0]), 2**14)
        for piece in self._pieces:
            held.append(piece)
            if (wanted := wanted - len(piece)) <= 0:
                break
        self._text, self._at = "".join(held), 0
        return len(held) > 1

    def _broken(self, cause: str) -> StreamNBError:
        return StreamNBError(f"the JSON array is broken or cut short at line {self.line}: {cause}.")
