"""The commands that fold a history again."""

from typing import Any

import click

from waylog.cli import map_display
from waylog.cli.asking import status_reply
from waylog.cli.shell import Reply, command, model_options
from waylog.cli.writing import assignments, progress_bar
from waylog.memory import Memory


@command()
def rebuild(memory: Memory) -> Reply:
    """Make the projection again from the ledger."""
    return status_reply(memory, memory.rebuild())


@command()
@click.option("--into", required=True, metavar="SCOPE", help="The new scope.")
@click.option(
    "--set", "changes", multiple=True, metavar="NAME=VALUE", callback=assignments, help="A setting."
)
@click.option("--since", metavar="TIME", help="Nothing seen earlier.")
@click.option("--until", metavar="TIME", help="Nothing seen later.")
def replay(memory: Memory, into: str, changes: dict[str, str], **span: Any) -> Reply:
    """Fold the scope's history into a new scope, under other settings."""
    with progress_bar() as progress:
        result = memory.replay(into, changes, progress=progress, **span)
    return status_reply(memory, result, into)


@command()
@click.option("--into", required=True, metavar="SCOPE", help="The new scope.")
@model_options
def perceive(memory: Memory, into: str, **models: str | None) -> Reply:
    """Run other models over the scope's stored frames, into a new scope."""
    with progress_bar() as progress:
        result = memory.perceive(into, progress=progress, **models)
    return status_reply(memory, result, into)


@command()
@click.argument("other", metavar="SCOPE")
@click.option("--origin", required=True, metavar="X,Y,YAW", help="Where its origin lies in this scope's map.")
@click.option("--robot", metavar="NAME", help="Another name for its robot.")
def join(memory: Memory, other: str, origin: str, robot: str | None) -> Reply:
    """Add the map of another SCOPE to this one."""
    with progress_bar() as progress:
        result = memory.join(other, origin, robot=robot, progress=progress)
    return status_reply(memory, result)


@command()
@click.argument("a", metavar="SCOPE")
@click.argument("b", metavar="SCOPE")
def diff(memory: Memory, a: str, b: str) -> Reply:
    """List the objects, facts and repairs by which the second scope differs from the first."""
    result = memory.diff(a, b)
    return Reply(result, lambda: map_display.diff(result))
