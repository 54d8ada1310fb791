"""The commands that read the log itself."""

from pathlib import Path

import click

from waylog.api import pictures
from waylog.api.exports import write_output
from waylog.api.memory import Memory
from waylog.cli import display
from waylog.cli.operations import add_operation, operation_command
from waylog.cli.shell import CommandReply, command
from waylog.topics.catalogue import Topic

add_operation("log", display.format_record, epilog=f"The topics are {', '.join(Topic)}.")
add_operation("verify", display.format_verify_result)


@operation_command("audit")
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Save a record's frame with the box drawn, or an object's best crop, as .jpg, .png or the like.",
)
def audit(memory: Memory, offset: int | str, topic: str, save: Path | None) -> CommandReply:
    """Trace the record, and save its picture if asked to."""
    result = memory.audit(offset, topic=topic)
    if not save:
        return CommandReply(result, lambda: display.format_audit(result))
    jpeg = memory.crop(offset) if isinstance(offset, str) else memory.frame(offset, topic=topic)
    picture, format = pictures.for_file(jpeg, save)
    write_output(memory._handle, save, picture)
    return CommandReply(result, lambda: f"{display.format_audit(result)}\n\nSaved {save} as {format}.")


@command()
@click.argument("path")
def export(memory: Memory, path: str) -> CommandReply:
    """Write the scope's inputs as a file that ingest reads."""
    count = memory.export(path)
    return CommandReply({"events": count}, lambda: f"Wrote {count} events to {path}.")


@command()
@click.argument("folder")
def backup(memory: Memory, folder: str) -> CommandReply:
    """Copy the SQLite log, with every scope, into a new home."""
    memory.backup(folder)
    return CommandReply({"home": folder}, lambda: f"Copied the log to {folder}, which --home opens as it is.")
