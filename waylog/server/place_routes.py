"""The route by which the viewer names, redraws and forgets places."""

from typing import cast

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from waylog.api import arguments
from waylog.api.memory import Memory
from waylog.schemas.edits import NamePlace
from waylog.server.bodies import json_response, read_struct
from waylog.server.routes import INTERNAL


class DrawnPlace(msgspec.Struct, forbid_unknown_fields=True):
    """A place as the viewer sends it. Without a polygon, it is to be forgotten."""

    name: str
    polygon: list[list[float]] | None = None
    floor: float | None = None
    replace: bool = False
    """Whether a place that has the name already may be changed."""


def add_place_route(api: APIRouter, memory: Memory) -> None:
    """Add the route that saves a place drawn on the map, or forgets one."""

    def save(drawn: DrawnPlace) -> str | None:
        name = cast(NamePlace, arguments.command("place", name=drawn.name)).name  # As the event tidies it.
        names = {place.name.casefold(): place.name for place in memory.places()}
        if not drawn.replace and (taken := names.get(name.casefold())):
            return taken
        memory.name_place(name, polygon=drawn.polygon, floor=drawn.floor, by="viewer")
        return None

    @api.post("/viewer/place", **INTERNAL)
    async def name_place(request: Request) -> Response:
        """Name a polygon, or forget a name. If the reply names a place as `taken`, nothing was changed."""
        drawn = await read_struct(request, DrawnPlace, "a place")
        return json_response({"taken": await run_in_threadpool(save, drawn)})
