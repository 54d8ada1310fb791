"""The route by which the viewer names, redraws and forgets places."""

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from waylog.api.memory import Memory
from waylog.errors import InvalidInputError
from waylog.server.bodies import JSON, json_response, parse_json_object, read_body
from waylog.server.routes import INTERNAL


class DrawnPlace(msgspec.Struct, forbid_unknown_fields=True):
    """A place as the viewer sends it. Without a polygon, it is to be forgotten."""

    name: str
    polygon: list[list[float]] | None = None
    floor: float | None = None
    replace: bool = False
    """Whether a place that has the name already may be changed."""


def add_place_route(api: APIRouter, memory: Memory) -> None:
    """Add the route."""

    def save(drawn: DrawnPlace) -> str | None:
        names = {place.name.casefold(): place.name for place in memory.places()}
        if not drawn.replace and (taken := names.get(drawn.name.casefold())):
            return taken
        memory.name_place(drawn.name, polygon=drawn.polygon, floor=drawn.floor, by="viewer")
        return None

    @api.post("/viewer/place", **INTERNAL)
    async def name_place(request: Request) -> Response:
        """Name a polygon, or forget a name. If the reply names a place as `taken`, nothing was changed."""
        try:
            drawn = msgspec.convert(parse_json_object(await read_body(request, JSON)), DrawnPlace)
        except msgspec.ValidationError as error:
            raise InvalidInputError(f"That is not a place: {error}") from None
        return json_response({"taken": await run_in_threadpool(save, drawn)})
