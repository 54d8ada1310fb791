"""The HTTP application: the API, the viewer's files, and how a refusal is worded."""

from asyncio import CancelledError
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from waylog.api.floor_plans import FloorPlans
from waylog.api.operations import EDITS, QUERIES
from waylog.api.picture_views import PictureViews
from waylog.api.viewer import ViewerBackend
from waylog.connectors.exports.formats import MAP_FORMATS
from waylog.errors import WaylogError
from waylog.projections.views import StoreDamaged
from waylog.server import routes
from waylog.server.floor_plan_routes import add_floor_plans
from waylog.server.guard import SECURITY_HEADERS, AccessGuard
from waylog.server.picture_routes import add_picture_views
from waylog.server.place_routes import add_place_route
from waylog.server.review_routes import add_review
from waylog.server.supervision_routes import add_supervision
from waylog.topics.log import Interrupted

MAX_CONCURRENT_READS, MAX_CONCURRENT_WRITES = 6, 24
"""At once. More readers would starve the processors; together they leave streams some of the 40 threads."""
VIEWER_FOLDER = Path(__file__).with_name("viewer")
ERROR_SCHEMA = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
STOPPED = "The server has stopped. A write that was sent whole may still have been made."
REFUSED_RESPONSE = {"description": "Refused", "content": {"application/json": {"schema": ERROR_SCHEMA}}}


def create_app(
    backend: ViewerBackend, guard: AccessGuard, registry: CollectorRegistry, stopping: Event
) -> FastAPI:
    """Build the application. Its streams end when `stopping` is set."""
    # The framework's own pages of documentation load scripts from the internet.
    app = FastAPI(
        title="Waylog",
        version=version("waylog"),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(GuardMiddleware, guard=guard)
    for kind in (WaylogError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, lambda request, error: error_response(error))

    reads = APIRouter(dependencies=[routes.concurrency_limit(MAX_CONCURRENT_READS)])
    writes = APIRouter(dependencies=[routes.concurrency_limit(MAX_CONCURRENT_WRITES)])
    for name, query in QUERIES.items():
        routes.add_query(reads, backend.memory, name, query)
    for ending in MAP_FORMATS:
        routes.add_download(reads, backend.memory, ending)
    routes.add_views(reads, backend, guard)
    add_review(reads, backend.memory)
    add_picture_views(reads, PictureViews(backend))
    add_floor_plans(reads, FloorPlans(backend.memory))
    routes.add_stream(reads, backend, stopping)
    for name, edit in EDITS.items():
        routes.add_edit(writes, backend.memory, name, edit)
    routes.add_events(writes, backend)
    add_place_route(writes, backend.memory)
    add_supervision(reads, writes, backend.supervision)
    bearer = Depends(HTTPBearer(auto_error=False))  # Only for OpenAPI: the guard does the checking.
    checks = [bearer, Depends(routes.check_parameter_names)]
    refusals: dict[int | str, Any] = {"4XX": REFUSED_RESPONSE, 503: REFUSED_RESPONSE}
    for router in (reads, writes):
        app.include_router(router, prefix="/api", dependencies=checks, responses=refusals)

    @app.get("/healthz")
    def health() -> dict[str, str]:
        """Whether the log can be read."""
        backend.folded_offset()
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(VIEWER_FOLDER / "index.html")

    app.mount("/viewer", StaticFiles(directory=VIEWER_FOLDER))
    return app


def error_response(error: Exception) -> Response:
    """Return an error as JSON. Of Waylog's own, a lost log or a damaged store is 503 and the rest are 400."""
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    text = str(error)
    if isinstance(error, RequestValidationError):
        text = " ".join(f"The parameter {item['loc'][-1]!r}: {item['msg']}." for item in error.errors())
    status = 503 if isinstance(error, Interrupted | StoreDamaged) else 400
    return JSONResponse({"error": text.encode(errors="replace").decode()}, status)


class GuardMiddleware:
    """The ASGI middleware that puts each request to the guard, and adds the security headers to its reply.

    A request that the server's stop cuts short gets a 503, unless its reply has begun.
    """

    def __init__(self, app: ASGIApp, guard: AccessGuard) -> None:
        self._app, self._guard = app, guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        app = self._app
        try:
            self._guard.check(Request(scope))
        except HTTPException as error:
            app = error_response(error)
        try:
            await app(scope, receive, send_with_headers)
        except CancelledError:
            if not has_begun:
                await error_response(HTTPException(503, STOPPED))(scope, receive, send_with_headers)
            raise
