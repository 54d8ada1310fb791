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
from waylog.api.wiring import ROLES, option_or_env
from waylog.cli.shell import CommandReply, command, model_options


def _load_executor(context: click.Context, parameter: click.Parameter, name: str | None) -> Any:
    """Import the function that MODULE:FUNCTION names. A URL is passed on as it is."""
    if name is None or "://" in name:
        return name
    module, _, attribute = name.partition(":")
    sys.path.insert(0, "")
    try:
        return reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise click.BadParameter(f"give a URL, or MODULE:FUNCTION ({error})") from error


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
    envvar="WAYLOG_EXECUTOR",
    callback=_load_executor,
    metavar="URL|MODULE:FUNCTION",
    help="Carries out the scope's live instructions. [WAYLOG_EXECUTOR]",
)
@click.option("--robot", metavar="NAME", help="Give the executor only this robot's instructions.")
@click.option(
    "--metrics", envvar="WAYLOG_METRICS", metavar="[HOST:]PORT", help="For Prometheus. [WAYLOG_METRICS]"
)
@click.option("--webhook", metavar="URL", help="Is posted the scope's live alerts. [WAYLOG_WEBHOOK]")
@model_options
def run(memory: Memory, roles: tuple[str, ...], **options: Any) -> list[CommandReply]:
    """Run the given roles, or all that are configured, until stopped."""
    logging.getLogger("waylog").setLevel(logging.DEBUG)
    memory.run(roles=" ".join(roles).replace(",", " ").split(), stop=stop_on_signals(), **options)
    return []


@command(epilog="WAYLOG_TOKEN is the bearer token, and WAYLOG_READ_TOKEN one that cannot write.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 picks one.")
@click.option(
    "--allow-host", "names", multiple=True, metavar="NAME", help="A name it is reached by. Repeatable."
)
def serve(memory: Memory, host: str, port: int, names: tuple[str, ...]) -> list[CommandReply]:
    """Serve the viewer and the HTTP API, until stopped."""
    from waylog.server import service

    token, read_token = option_or_env(None, "TOKEN"), option_or_env(None, "READ_TOKEN")
    guard = service.AccessGuard(host.strip("[]"), token, read_token, names)
    service.serve(memory, guard, port, stop_on_signals())
    return []
