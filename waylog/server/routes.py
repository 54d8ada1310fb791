"""What `/api` answers."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from threading import Event
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from msgspec.structs import asdict

from waylog.connectors.spreadsheet import to_csv
from waylog.errors import WaylogError
from waylog.memory import Memory
from waylog.memory.viewing import Cursor, Viewing
from waylog.recall.chart import Box
from waylog.schemas.fields import MAX_COORDINATE
from waylog.schemas.jsonform import TYPES
from waylog.schemas.unknown_fields import listed
from waylog.server import bodies, pages, stream
from waylog.server.bodies import JSON, JSON_LINES, reply
from waylog.server.commands import Served, refuse_unknown
from waylog.server.guard import Guard
from waylog.topics.catalogue import Topic, topic_of

Offset = Annotated[int | None, Query(ge=0, le=2**62)]
Edge = Annotated[float | None, Query(ge=-10 * MAX_COORDINATE, le=10 * MAX_COORDINATE)]
EVENT = {
    "description": "Each line is one event, with the fields of its type.",
    "type": "object",
    "properties": {"type": {"enum": list(TYPES)}, "time": {"type": ["number", "string"]}},
    "required": ["type", "time"],
    "examples": [{"type": "pose", "time": 100, "x": 2, "y": 1}],
}
INTERNAL: dict[str, Any] = {"tags": ["For the viewer alone: these may change"]}


def in_turns(most: int) -> Any:
    """Requests beyond `most` wait without a thread. A turn ends before the reply is sent, however slowly."""
    turns = asyncio.Semaphore(most)

    async def turn() -> AsyncIterator[None]:
        async with turns:
            yield

    return Depends(turn, scope="function")


async def known_parameters(request: Request) -> None:
    """A misspelt one would otherwise be ignored, and `scope` seem to be obeyed."""
    route = request.app.openapi()["paths"][request.scope["path"]][request.method.lower()]
    known = [each["name"] for each in route.get("parameters", []) if each["in"] == "query"]
    refuse_unknown(_given(request), known)


def add_query(api: APIRouter, memory: Memory, served: Served) -> None:
    name = served.command.name
    paging = pages.SCHEMAS if name in pages.PAGED else {}
    gives = _gives(JSON_LINES if name == "log" else JSON)

    @api.get(f"/{name}", **served.description, **gives, **_asks(served, paging))
    def query(request: Request) -> Response:
        given = _given(request)
        page = pages.Page.of(given)  # It bounds a search's own limit too.
        result = served(memory, {each: given[each] for each in given.keys() - paging.keys()})
        if name == "log":
            return page.lines(request, (line.data for line in result))
        return page.lists(request, result.data) if paging else reply(result.data)

    if name == "objects":

        @api.get("/objects.csv", **_gives("text/csv"), **_asks(served, {}))
        def spreadsheet(request: Request) -> Response:
            """The same objects for a spreadsheet, all in one reply."""
            return Response(to_csv(served(memory, _given(request)).data["objects"]), media_type="text/csv")


def add_edit(api: APIRouter, memory: Memory, served: Served) -> None:
    @api.post(f"/{served.command.name}", **served.description, **_takes(JSON, served.schema()))
    async def edit(request: Request) -> Response:
        given = bodies.fields(await bodies.read(request, JSON))
        given["by"] = given.get("by") or "http"  # Not the user whom the server runs as.
        return reply((await run_in_threadpool(served, memory, given)).data)


def add_events(api: APIRouter, viewing: Viewing) -> None:
    @api.post("/events", **_takes(JSON_LINES, EVENT))
    async def append(request: Request, wait: bool = True) -> Response:
        """Append live events: all, or none if one is invalid. With `wait`, answer once queries see them."""
        unknown: set[str] = set()
        events = await run_in_threadpool(list, bodies.events(await bodies.read(request, JSON_LINES), unknown))
        await run_in_threadpool(viewing.append, events, wait=wait)
        appended = Counter(topic_of(type(event)).value for event in events)
        return reply({"appended": appended, **({"unknown_fields": listed(unknown)} if unknown else {})})


def add_stream(api: APIRouter, viewing: Viewing, stopping: Event) -> None:
    @api.get("/stream", **_gives("text/event-stream"))
    def follow(
        offset: Offset = None,
        follow: bool = True,
        last_event_id: Annotated[str | None, Header(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")] = None,
    ) -> Response:
        """Mutations and repairs: after the last event's id, or from a mutation's offset, or from now on."""
        cursor = Cursor(*map(int, last_event_id.split("-"))) if last_event_id else viewing.cursor(offset)
        events = stream.events(viewing, cursor, stopping, follow=follow)
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


def add_views(api: APIRouter, viewing: Viewing, guard: Guard) -> None:
    memory = viewing.memory

    @api.get("/viewer/summary", **INTERNAL)
    def summary(request: Request) -> Response:
        """The counts, the lag, the span of time, and whether this client may write."""
        return reply({**asdict(viewing.summary()), "writable": guard.may_write(request)})

    @api.get("/viewer/map", **INTERNAL)
    def sheet(
        left: Edge = None,
        bottom: Edge = None,
        right: Edge = None,
        top: Edge = None,
        at: str | None = None,
        cached: bool = False,
    ) -> Response:
        """The objects, trajectories and places in a box, or in all of the map, at the detail that fits it."""
        edges = [edge for edge in (left, bottom, right, top) if edge is not None]
        if len(edges) not in (0, 4):
            raise WaylogError("Give all of left, bottom, right and top, or none.")
        return reply(viewing.chart(at, cached=cached).sheet(Box(*edges) if edges else None))

    @api.get("/viewer/recent", **INTERNAL)
    def recent(
        topic: Literal["mutations", "repairs", "instructions", "rejects"] = "mutations",
        before: Offset = None,
        limit: Annotated[int, Query(ge=1, le=pages.MOST_ROWS)] = 50,
    ) -> Response:
        """A topic's last records before an offset, newest first."""
        return reply({"records": viewing.recent(Topic(topic), before, limit)})

    @api.get("/frame", **_gives("image/jpeg"))
    def frame(offset: Annotated[int, Query(ge=0, le=2**62)], topic: str = "mutations") -> Response:
        """The frame that a record was made of."""
        return Response(memory.frame(offset, topic=topic), media_type="image/jpeg")


def _given(request: Request) -> dict[str, str]:
    return {each.replace("-", "_"): value for each, value in request.query_params.items()}


def _asks(served: Served, more: dict[str, Any]) -> dict[str, Any]:
    schema = served.schema()
    parameters = [
        {"name": each, "in": "query", "required": each in schema["required"], "schema": described}
        for each, described in (schema["properties"] | more).items()
    ]
    return {"openapi_extra": {"parameters": parameters}}


def _gives(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def _takes(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"openapi_extra": {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}}
