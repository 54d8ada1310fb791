"""The application on a socket, beside the processors."""

import logging
import socket
from asyncio import CancelledError
from threading import Event, Thread

from prometheus_client import CollectorRegistry

from waylog.api.memory import Memory
from waylog.api.viewer import ViewerBackend
from waylog.errors import UnavailableError, needs_extra

with needs_extra("server", "Serving"):
    import uvicorn

    from waylog.server.app import create_app
    from waylog.server.guard import AccessGuard

MAX_CONNECTIONS = 500
IDLE_SECONDS = 75
"""Longer than clients keep an idle connection (httpx 5 s, nginx 60 s), so that they are the ones to close it.

A request that is sent as the server closes its connection is lost. Uvicorn's own default is 5 s.
"""
SHUTDOWN_SECONDS = 2
"""How long a stop waits for the requests in flight."""

logger = logging.getLogger(__name__)

__all__ = ["AccessGuard", "serve"]


def serve(memory: Memory, guard: AccessGuard, port: int, stop: Event) -> None:
    """Serve the viewer and the HTTP API, until `stop` is set or a processor fails."""
    backend, registry = ViewerBackend(memory), CollectorRegistry()
    config = uvicorn.Config(
        create_app(backend, guard, registry, stop),
        log_config=None,
        lifespan="off",
        ws="none",
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    logging.getLogger("uvicorn.error").addFilter(_is_worth_logging)
    with _listen(guard.host, port) as listener, backend.processing(registry) as workers:
        thread = Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        host = f"[{guard.host}]" if ":" in guard.host else guard.host
        details = {"scope": memory.scope, "url": f"http://{host}:{listener.getsockname()[1]}"}
        logger.info("Serving scope %(scope)r at %(url)s", details)
        try:
            while thread.is_alive() and not stop.is_set():
                workers.wait(0.1)
        finally:
            stop.set()
            server.should_exit = True
            thread.join(2 * SHUTDOWN_SECONDS)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Return False for the errors that Uvicorn logs when a stop cuts requests short, as it is meant to."""
    is_cancelled = record.exc_info and isinstance(record.exc_info[1], CancelledError)
    return not (is_cancelled or "graceful shutdown" in record.getMessage())


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UnavailableError(f"Cannot listen: {error.strerror}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each small reply waits 40 ms.
    return listener
