"""The routes under `/api`. A route's name and docstring appear in the OpenAPI document."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from threading import Event
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from msgspec.structs import asdict

from waylog.api.memory import Memory
from waylog.api.operations import QUERIES, Operation
from waylog.api.viewer import StreamCursor, ViewerBackend, map_to_save
from waylog.connectors.exports.formats import MAP_FORMATS, load_encoder
from waylog.errors import InvalidInputError
from waylog.queries.map_chart import MapBounds
from waylog.schemas.fields import MAX_COORDINATE
from waylog.schemas.json_events import EVENT_TYPES
from waylog.schemas.unknown_fields import names_to_show
from waylog.server import bodies, pagination, stream
from waylog.server.bodies import BYTES, JSON, JSON_LINES, json_response
from waylog.server.guard import AccessGuard
from waylog.server.requests import refuse_unknown, request_schema, run_request
from waylog.topics.catalogue import Topic, topic_of

Offset = Annotated[int | None, Query(ge=0, le=2**62)]
BoundsCoordinate = Annotated[float | None, Query(ge=-10 * MAX_COORDINATE, le=10 * MAX_COORDINATE)]
EVENT_SCHEMA = {
    "description": "Each line is one event, with the fields of its type.",
    "type": "object",
    "properties": {"type": {"enum": list(EVENT_TYPES)}, "time": {"type": ["number", "string"]}},
    "required": ["type", "time"],
    "examples": [{"type": "pose", "time": 100, "x": 2, "y": 1}],
}
INTERNAL: dict[str, Any] = {"tags": ["For the viewer alone: these may change"]}


def concurrency_limit(most: int) -> Any:
    """Return a dependency that lets `most` requests run at once.

    The others wait without a thread. A turn ends before the reply is sent, however slowly.
    """
    turns = asyncio.Semaphore(most)

    async def turn() -> AsyncIterator[None]:
        async with turns:
            yield

    return Depends(turn, scope="function")


async def check_parameter_names(request: Request) -> None:
    """Refuse a query parameter that the route does not take.

    A misspelt one would otherwise be ignored, and `scope` would seem to be obeyed.
    """
    route = request.app.openapi()["paths"][request.scope["path"]][request.method.lower()]
    known = [parameter["name"] for parameter in route.get("parameters", []) if parameter["in"] == "query"]
    refuse_unknown(_query_parameters(request), known)


def add_query(api: APIRouter, memory: Memory, name: str, operation: Operation) -> None:
    """Add the GET route of an operation that only reads."""
    paging = pagination.PAGE_PARAMETERS if name in pagination.PAGED_COMMANDS else {}
    response = _openapi_response(JSON_LINES if name == "log" else JSON)

    @api.get(
        f"/{name}", **_openapi_help(name, operation), **response, **_openapi_parameters(operation, paging)
    )
    def query(request: Request) -> Response:
        given = _query_parameters(request)
        page = pagination.Page.of(given)  # It bounds a search's own limit too.
        result = run_request(operation, memory, {key: given[key] for key in given.keys() - paging.keys()})
        if name == "log":
            return page.json_lines_reply(request, result)
        reply = operation.reply(result)
        return page.json_reply(request, reply) if paging else json_response(reply)

    if name == "find":
        extras = _openapi_parameters(operation, {})["openapi_extra"]
        extras |= _openapi_body(BYTES, {"type": "string", "format": "binary"})["openapi_extra"]

        @api.post("/find", openapi_extra=extras, **response)
        async def find_by_picture(request: Request) -> Response:
            """Find the objects that look like the picture in the body. It only reads."""
            pagination.Page.of(given := _query_parameters(request))
            image = await bodies.read_body(request, BYTES)
            return json_response(await run_in_threadpool(run_request, operation, memory, given, image=image))


def add_download(api: APIRouter, memory: Memory, ending: str) -> None:
    """Add the route that gives the map in one format, as `waylog save` writes it."""
    format = MAP_FORMATS[ending]
    operation = Operation(map_to_save, f"The objects as {format.title}, all in one reply.")
    help = _openapi_help("spreadsheet" if ending == "csv" else f"objects_{ending}", operation)

    @api.get(
        f"/objects.{ending}",
        **help,
        **_openapi_response(format.media_type),
        **_openapi_parameters(operation, {}),
    )
    def download(request: Request) -> Response:
        encode = load_encoder(ending)
        return Response(
            encode(run_request(operation, memory, _query_parameters(request))), media_type=format.media_type
        )


def add_edit(api: APIRouter, memory: Memory, name: str, operation: Operation) -> None:
    """Add the POST route of an operation that edits the map."""
    help = _openapi_help(f"edit_{name}" if name in QUERIES else name, operation)  # Ids must be unique.

    @api.post(f"/{name}", **help, **_openapi_body(JSON, request_schema(operation)))
    async def edit(request: Request) -> Response:
        given = bodies.parse_json_object(await bodies.read_body(request, JSON))
        if "by" in operation.parameters:
            given["by"] = given.get("by") or "http"  # Not the user whom the server runs as.
        return json_response(operation.reply(await run_in_threadpool(run_request, operation, memory, given)))


def add_events(api: APIRouter, backend: ViewerBackend) -> None:
    """Add the route that takes live events."""

    @api.post("/events", **_openapi_body(JSON_LINES, EVENT_SCHEMA))
    async def append(request: Request, wait: bool = True) -> Response:
        """Append live events: all, or none if one is invalid. With `wait`, answer once queries see them."""
        unknown: set[str] = set()
        body = await bodies.read_body(request, JSON_LINES)
        events = await run_in_threadpool(list, bodies.parse_events(body, unknown))
        await run_in_threadpool(backend.append, events, wait=wait)
        reply = {"appended": Counter(topic_of(type(event)).value for event in events)}
        return json_response(reply | {"unknown_fields": names_to_show(unknown)} if unknown else reply)


def add_stream(api: APIRouter, backend: ViewerBackend, stopping: Event) -> None:
    """Add the route of server-sent events."""

    @api.get("/stream", **_openapi_response("text/event-stream"))
    def follow(
        offset: Offset = None,
        follow: bool = True,
        last_event_id: Annotated[str | None, Header(pattern=r"^[0-9]{1,18}(-[0-9]{1,18}){1,2}$")] = None,
    ) -> Response:
        """Mutations, repairs and alerts: after the last event's id, from a mutation's offset, or from now."""
        cursor = StreamCursor.of(last_event_id) if last_event_id else backend.cursor(offset)
        events = stream.events(backend, cursor, stopping, follow=follow)
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


def add_views(api: APIRouter, backend: ViewerBackend, guard: AccessGuard) -> None:
    """Add the viewer's own routes, and those that return pictures."""
    memory = backend.memory

    @api.get("/viewer/summary", **INTERNAL)
    def summary(request: Request) -> Response:
        """The counts, the lag, the span of time, and whether this client may write."""
        return json_response({**asdict(backend.summary()), "writable": guard.may_write(request)})

    @api.get("/viewer/map", **INTERNAL)
    def sheet(
        left: BoundsCoordinate = None,
        bottom: BoundsCoordinate = None,
        right: BoundsCoordinate = None,
        top: BoundsCoordinate = None,
        floor: BoundsCoordinate = None,
        at: str | None = None,
        all: bool = False,
        cached: bool = False,
    ) -> Response:
        """The objects, trajectories and places in a box, or in all of the map, at the detail that fits it."""
        edges = [edge for edge in (left, bottom, right, top) if edge is not None]
        if len(edges) not in (0, 4):
            raise InvalidInputError("Give all of left, bottom, right and top, or none.")
        bounds = MapBounds(*edges) if edges else None
        chart = backend.chart(at, bounds, cached=cached).on_floor(floor)
        return json_response((chart.with_hidden() if all else chart).drawing(bounds))

    @api.get("/viewer/recent", **INTERNAL)
    def recent(
        topic: Literal["mutations", "repairs", "instructions", "rejects", "alerts"] = "mutations",
        before: Offset = None,
        partition: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=pagination.MAX_PAGE_ROWS)] = 50,
    ) -> Response:
        """A topic's last records before an offset, newest first."""
        return json_response({"records": backend.recent(Topic(topic), before, limit, partition)})

    @api.get("/viewer/latest", **INTERNAL)
    def latest(all: bool = False) -> Response:
        """The objects that changed last, newest first."""
        return json_response({"objects": backend.latest_changed(all=all)})

    @api.get("/frame", **_openapi_response("image/jpeg"))
    def frame(offset: Annotated[int, Query(ge=0, le=2**62)], topic: str = "mutations") -> Response:
        """The frame that a record was made of."""
        return Response(memory.frame(offset, topic=topic), media_type="image/jpeg")

    @api.get("/crop", **_openapi_response("image/jpeg"))
    def crop(object: str) -> Response:
        """The best picture of an object."""
        return Response(memory.crop(object), media_type="image/jpeg")


def _query_parameters(request: Request) -> dict[str, str]:
    """Return the query string's parameters, with a hyphen in a name read as an underscore."""
    return {name.replace("-", "_"): value for name, value in request.query_params.items()}


def _openapi_help(name: str, operation: Operation) -> dict[str, Any]:
    summary, _, description = operation.help.partition("\n\n")
    return {"summary": summary, "description": description, "operation_id": name}


def _openapi_parameters(operation: Operation, paging: dict[str, Any]) -> dict[str, Any]:
    schema = request_schema(operation)
    parameters = [
        {"name": name, "in": "query", "required": name in schema["required"], "schema": described}
        for name, described in (schema["properties"] | paging).items()
    ]
    return {"openapi_extra": {"parameters": parameters}}


def _openapi_response(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def _openapi_body(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"openapi_extra": {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}}
