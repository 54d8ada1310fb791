"""The bodies of requests and replies: JSON in, JSON out, and the limits on both."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
from fastapi import HTTPException, Request, Response

from waylog.api import arguments
from waylog.errors import InvalidInputError, WaylogError
from waylog.schemas.floor_plans import MAX_GRID_SIDE, SetFloorPlan
from waylog.schemas.ledger import SourceEvent

JSON, JSON_LINES, BYTES = "application/json", "application/x-ndjson", "application/octet-stream"
MAX_BODY_BYTES = 16 * 2**20
MAX_BODY_EVENTS = 10_000
MAX_BODY_CELLS = 4 * MAX_GRID_SIDE**2
"""The most cells in all of a body's floor plans. Each is unpacked to be checked, so bytes are no bound."""
TOO_LARGE_ADVICE = {JSON: "Send less.", JSON_LINES: "Send it in parts.", BYTES: "Crop or shrink the picture."}

Body = TypeVar("Body", bound=msgspec.Struct)


def json_response(data: object, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(data), media_type=JSON, headers=headers)


async def read_body(request: Request, media_type: str) -> bytes:
    """Read a request's body, refusing one that is too large or of another media type.

    A form on another site can send none of the types that are used, so this also keeps such forms out.
    """
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != media_type:
        raise HTTPException(415, f"Send the body with Content-Type: {media_type}.")
    too_large = HTTPException(
        413, f"A body is at most {MAX_BODY_BYTES // 2**20} MiB. {TOO_LARGE_ADVICE[media_type]}"
    )
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


async def read_struct(request: Request, type: type[Body], what: str) -> Body:
    """Read a request's JSON body as a type. `what` names that in the message, as in "an order"."""
    try:
        return msgspec.json.decode(await read_body(request, JSON), type=type)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidInputError(f"That is not {what}: {error}") from None


def parse_json_object(text: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"It is not JSON in UTF-8: {error}") from None
    if not isinstance(value, dict):
        raise InvalidInputError("It is not a JSON object.")
    return value


def parse_events(body: bytes, unknown: set[str]) -> Iterator[SourceEvent]:
    """Parse a body of JSON Lines, and add the names of the ignored fields to `unknown`."""
    lines = [(number, line) for number, line in enumerate(body.splitlines(), 1) if line.strip()]
    if len(lines) > MAX_BODY_EVENTS:
        raise HTTPException(413, f"A body holds at most {MAX_BODY_EVENTS} events. Send them in parts.")
    cells = 0
    for number, line in lines:
        try:
            event = arguments.live_event(parse_json_object(line), unknown)
        except WaylogError as error:
            raise InvalidInputError(f"Line {number}: {error}") from None
        if isinstance(event, SetFloorPlan) and event.grid:
            cells += event.grid.columns * event.grid.rows
        if cells > MAX_BODY_CELLS:
            raise HTTPException(
                413, f"A body's floor plans have at most {MAX_BODY_CELLS:,} cells in all. Send them in parts."
            )
        yield event
