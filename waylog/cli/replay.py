"""The commands that fold a history again."""

from typing import Any

import click

from waylog.api.memory import Memory
from waylog.api.operations import status_with_lag
from waylog.api.results import Status
from waylog.cli import display, map_display
from waylog.cli.ingest import progress_bar, set_option
from waylog.cli.operations import add_operation
from waylog.cli.shell import CommandReply, command, model_options

add_operation("diff", map_display.format_diff)


@command()
def rebuild(memory: Memory) -> CommandReply:
    """Make the projection again from the ledger."""
    return _status_reply(memory, memory.rebuild())


@command()
@click.option("--into", required=True, metavar="SCOPE", help="The new scope.")
@set_option
@click.option("--since", metavar="TIME", help="Nothing seen earlier.")
@click.option("--until", metavar="TIME", help="Nothing seen later.")
def replay(memory: Memory, into: str, changes: dict[str, str], **span: Any) -> CommandReply:
    """Fold the scope's history into a new scope, under other settings."""
    with progress_bar() as progress:
        result = memory.replay(into, changes, progress=progress, **span)
    return _status_reply(memory, result, into)


@command()
@click.option("--into", required=True, metavar="SCOPE", help="The new scope.")
@model_options
def perceive(memory: Memory, into: str, **models: str | None) -> CommandReply:
    """Run other models over the scope's stored frames, into a new scope."""
    with progress_bar() as progress:
        result = memory.perceive(into, progress=progress, **models)
    return _status_reply(memory, result, into)


@command()
@click.argument("other", metavar="SCOPE")
@click.option("--origin", required=True, metavar="X,Y,YAW", help="Where its origin lies in this scope's map.")
@click.option("--robot", metavar="NAME", help="Another name for its robot.")
def join(memory: Memory, other: str, origin: str, robot: str | None) -> CommandReply:
    """Add the map of another SCOPE to this one."""
    with progress_bar() as progress:
        result = memory.join(other, origin, robot=robot, progress=progress)
    return _status_reply(memory, result)


def _status_reply(memory: Memory, status: Status, scope: str | None = None) -> CommandReply:
    fields = status_with_lag(memory, status, scope)
    return CommandReply(fields, lambda: display.format_status(fields))
