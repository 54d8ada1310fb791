"""The commands that query the map."""

from functools import partial

import click
from msgspec.structs import asdict

from waylog.api.memory import Memory
from waylog.api.operations import current_status
from waylog.cli import display, map_display
from waylog.cli.operations import add_operation, operation_command
from waylog.cli.shell import ALLOW_NEGATIVE_NUMBERS, CommandReply


@operation_command("status")
def status(memory: Memory, disk: bool) -> CommandReply:
    """Give the status. The text always has the disk's rows."""
    fields = current_status(memory, disk)
    return CommandReply(
        fields, lambda: display.format_status(fields if disk else {**fields, "disk": asdict(memory.disk())})
    )


add_operation("scopes", display.format_scopes)
add_operation("objects", partial(display.format_objects, score="confidence"))
add_operation(
    "find",
    display.format_object_results,
    click.option("--image", metavar="FILE", help="In place of TEXT, a photo of the thing."),
)
add_operation(
    "near", partial(display.format_objects, score="metres"), context_settings=ALLOW_NEGATIVE_NUMBERS
)
add_operation(
    "when", partial(display.format_objects, score="seconds"), context_settings=ALLOW_NEGATIVE_NUMBERS
)
add_operation("captions", display.format_caption_results)
add_operation("show", map_display.format_object_details)
add_operation("history", map_display.format_history)
add_operation("changes", map_display.format_changes)
