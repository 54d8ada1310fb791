"""The commands that add to the log or remake a projection."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from waylog.cli import display
from waylog.cli.asking import status_reply
from waylog.cli.shell import Reply, command
from waylog.connectors.feed import OnProgress
from waylog.memory import Memory


def assignments(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for each in given:
        if "=" not in each:
            raise click.BadParameter(f"{each!r} is not NAME=VALUE, as in graph.radius=3")
    return {name.strip().lower(): value.strip() for name, value in (each.split("=", 1) for each in given)}


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    from tqdm import tqdm

    with tqdm(unit=" records", disable=None, leave=False) as bar:  # None: only on a terminal.

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


@command()
@click.argument("path")
def ingest(memory: Memory, path: str) -> Reply:
    """Add a recording: JSON Lines, or an EmbodiedLGR caption file."""
    with progress_bar() as progress:
        result = memory.ingest(path, progress=progress)

    def for_people() -> str:
        counts = ", ".join(f"{count} to {topic}" for topic, count in result.appended.items() if count)
        lines = [f"Appended {counts}." if counts else "Nothing new to append."]
        if result.repeats:
            lines.append(f"{result.repeats} were already in the scope, and count once.")
        if result.rejected:
            lines.append(f"{result.rejected} rejected: `waylog log rejects` gives each line and reason.")
        return "\n".join(lines)

    return Reply(result, for_people)


@command()
@click.argument("changes", nargs=-1, metavar="[NAME=VALUE]...", callback=assignments)
def settings(memory: Memory, changes: dict[str, str]) -> Reply:
    """Show the scope's thresholds, or change some from now on."""
    values = memory.settings(changes)
    return Reply(values, lambda: display.table((name, f"{value:g}") for name, value in values.items()))


@command()
def rebuild(memory: Memory) -> Reply:
    """Make the projection again from the ledger."""
    return status_reply(memory, memory.rebuild())


@command()
@click.option("--into", required=True, metavar="SCOPE", help="The new scope.")
@click.option(
    "--set", "changes", multiple=True, metavar="NAME=VALUE", callback=assignments, help="A setting."
)
def replay(memory: Memory, into: str, changes: dict[str, str]) -> Reply:
    """Fold the scope's history into a new scope, under other settings."""
    with progress_bar() as progress:
        result = memory.replay(into, changes, progress=progress)
    return status_reply(memory, result, into)
