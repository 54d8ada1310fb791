"""The commands that run until stopped: the processors and connectors, and the HTTP server."""

import importlib
import logging
import signal
import sys
import threading
from functools import reduce
from typing import Any

import click

from waylog.api.memory import Memory
from waylog.api.wiring import ROLES
from waylog.cli.shell import CommandReply, command, current_config, model_options

HOST, PORT = "127.0.0.1", 8750


def _load_executor(given: str | None) -> Any:
    """Import the function that MODULE:FUNCTION names. A URL is passed on as it is.

    The module may be in the current folder, or if the configuration file names it, in that file's folder.
    """
    config = current_config()
    if (name := config.get("executor", given)) is None or "://" in name:
        return name
    module, _, attribute = name.partition(":")
    sys.path.insert(0, str(config.folder_of("executor", given) or ""))
    try:
        return reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        message = f"give a URL, or MODULE:FUNCTION ({error})"
        raise click.BadParameter(message, param_hint="'--executor'") from error


def stop_on_signals() -> threading.Event:
    """Return an event that SIGINT and SIGTERM set."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *details: stop.set())
    return stop


@command(epilog=f"The roles are {', '.join(ROLES)}. With --json, the log on standard error is JSON Lines.")
@click.argument("roles", nargs=-1, metavar="[ROLE]...")
@click.option(
    "--executor",
    metavar="URL|MODULE:FUNCTION",
    help="Carries out the scope's live instructions. [WAYLOG_EXECUTOR]",
)
@click.option("--robot", metavar="NAME", help="Give the executor only this robot's instructions.")
@click.option("--metrics", metavar="[HOST:]PORT", help="For Prometheus. [WAYLOG_METRICS]")
@click.option("--webhook", metavar="URL", help="Is posted the scope's live alerts. [WAYLOG_WEBHOOK]")
@model_options
def run(
    memory: Memory, roles: tuple[str, ...], executor: str | None, metrics: str | None, **options: Any
) -> list[CommandReply]:
    """Run the given roles, or all that are configured, until stopped."""
    logging.getLogger("waylog").setLevel(logging.DEBUG)
    options |= {"executor": _load_executor(executor), "metrics": current_config().get("metrics", metrics)}
    memory.run(roles=" ".join(roles).replace(",", " ").split(), stop=stop_on_signals(), **options)
    return []


@command(epilog="WAYLOG_TOKEN is the bearer token, and WAYLOG_READ_TOKEN one that cannot write.")
@click.option("--host", help=f"Any but loopback needs a token. [{HOST}]")
@click.option("--port", type=click.IntRange(0, 65535), help=f"0 picks one. [{PORT}]")
@click.option(
    "--allow-host", "names", multiple=True, metavar="NAME", help="A name it is reached by. Repeatable."
)
def serve(memory: Memory, host: str | None, port: int | None, names: tuple[str, ...]) -> list[CommandReply]:
    """Serve the viewer and the HTTP API, until stopped."""
    from waylog.server import service

    config = current_config()
    address, names = (
        config.get("serve.host", host, HOST),
        names or tuple(config.get("serve.allow_host") or ()),
    )
    guard = service.AccessGuard(address.strip("[]"), config.get("token"), config.get("read_token"), names)
    service.serve(memory, guard, config.get("serve.port", port, PORT), stop_on_signals())
    return []
