"""Reading a request's body, and answering in JSON."""

from typing import Any, TypedDict

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from stream_nb.common.errors import BadEvent
from stream_nb.formats.predictions.record import to_json


class Refusal(TypedDict):
    reason: str
    detail: str


def refusal(error: BadEvent) -> Refusal:
    return Refusal(reason=error.reason, detail=str(error))


class StrictJSON(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json(content)


async def body_of(request: Request) -> bytes:
    try:
        return await request.body()
    except ClientDisconnect:  # nobody hears the answer, but it keeps a traceback out of the log
        raise HTTPException(408, "The event did not arrive whole.") from None
