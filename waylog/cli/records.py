"""The commands that read the log itself."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from waylog.api.memory import Memory
from waylog.cli import display
from waylog.cli.shell import CommandReply, command
from waylog.topics.catalogue import Topic


@command(epilog=f"The topics are {', '.join(Topic)}.")
@click.argument("topic")
@click.option("--start", type=int, default=0, metavar="OFFSET", help="Begin at this offset.")
def log(memory: Memory, topic: str, start: int) -> Iterator[CommandReply]:
    """Print the scope's records of a topic, one to a line."""
    return (
        CommandReply(record, partial(display.format_record, record))
        for record in memory.log(topic, start=start)
    )


@command()
@click.argument("offset", type=int)
@click.option("--topic", default="mutations", show_default=True, help="The topic that OFFSET is in.")
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.jpg",
    help="Save its frame, with the box drawn.",
)
def audit(memory: Memory, offset: int, topic: str, save: Path | None) -> CommandReply:
    """Trace a mutation back to the inputs that caused it.

    `waylog log mutations` lists the offsets.
    """
    result = memory.audit(offset, topic=topic)
    if save:
        try:
            save.write_bytes(memory.frame(offset, topic=topic))
        except OSError as error:
            raise click.FileError(str(save), error.strerror) from error
    return CommandReply(result, lambda: display.format_audit(result))


@command()
@click.argument("path")
def export(memory: Memory, path: str) -> CommandReply:
    """Write the scope's inputs as a file that ingest reads."""
    count = memory.export(path)
    return CommandReply({"events": count}, lambda: f"Wrote {count} events to {path}.")


@command()
def verify(memory: Memory) -> CommandReply:
    """Check the projection against a fresh fold of the ledger."""
    result = memory.verify()
    matches = f"The projection matches the ledger up to offset {result.offset}, with digest {result.digest}."
    return CommandReply(result, lambda: "The ledger is empty." if result.offset is None else matches)


@command()
@click.argument("folder")
def backup(memory: Memory, folder: str) -> CommandReply:
    """Copy the SQLite log, with every scope, into a new home."""
    memory.backup(folder)
    return CommandReply({"home": folder}, lambda: f"Copied the log to {folder}, which --home opens as it is.")
