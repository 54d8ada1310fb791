"""The commands that look into objects, and put the map right."""

from functools import partial
from typing import Any

import click

from waylog.api.memory import Memory
from waylog.api.memory.reviewing import EditResult
from waylog.cli import map_display
from waylog.cli.shell import ALLOW_NEGATIVE_NUMBERS, CommandReply, F, command, limit_option

object_argument = click.argument("object")


def author_options(function: F) -> F:
    function = click.option("--reason", metavar="TEXT", help="Why.")(function)
    return click.option("--by", metavar="NAME", help="Who says so. [your user name]")(function)


def _reply(edit: EditResult) -> CommandReply:
    return CommandReply(edit, partial(map_display.format_edit_result, edit))


@command(past=True)
@object_argument
@limit_option
def show(memory: Memory, object: str, limit: int) -> CommandReply:
    """Show an object, and those near it, like it and seen with it."""
    shown = memory.show(object, limit=limit)
    return CommandReply(shown, partial(map_display.format_object_details, shown))


@command(past=True)
@object_argument
def history(memory: Memory, object: str) -> CommandReply:
    """Tell an object's story: its changes, its edits and its sightings."""
    story = memory.history(object)
    return CommandReply(story, partial(map_display.format_history, story))


@command(past=True)
@click.option("--since", metavar="TIME", help="Nothing earlier.")
@click.option("--until", metavar="TIME", help="Nothing later.")
def changes(memory: Memory, since: str | None, until: str | None) -> CommandReply:
    """List what appeared, moved, went missing or returned."""
    found = memory.changes(since, until)
    return CommandReply({"changes": found}, partial(map_display.format_changes, found))


@command(past=True)
@limit_option
def review(memory: Memory, limit: int) -> CommandReply:
    """List the objects that most need a look."""
    found = memory.review(limit=limit)
    return CommandReply({"review": found}, partial(map_display.format_review_queue, found))


@command(past=True)
def edits(memory: Memory) -> CommandReply:
    """List the edits that people have made."""
    found = memory.edits()
    return CommandReply({"edits": found}, partial(map_display.format_edits, found))


@command()
@object_argument
@author_options
def confirm(memory: Memory, object: str, **signature: Any) -> CommandReply:
    """Say that an object is right, which takes it off the review list."""
    return _reply(memory.confirm(object, **signature))


@command()
@object_argument
@click.argument("label", nargs=-1, required=True)
@author_options
def relabel(memory: Memory, object: str, label: tuple[str, ...], **signature: Any) -> CommandReply:
    """Give an object another label."""
    return _reply(memory.relabel(object, " ".join(label), **signature))


@command()
@object_argument
@author_options
def missing(memory: Memory, object: str, **signature: Any) -> CommandReply:
    """Say that an object is gone, until it is seen again."""
    return _reply(memory.mark_missing(object, **signature))


@command()
@object_argument
@author_options
def retract(memory: Memory, object: str, **signature: Any) -> CommandReply:
    """Say that an object was never there."""
    return _reply(memory.retract(object, **signature))


@command()
@object_argument
@click.argument("into")
@author_options
def merge(memory: Memory, object: str, into: str, **signature: Any) -> CommandReply:
    """Say that two objects are one. The second keeps its id and label."""
    return _reply(memory.merge(object, into, **signature))


@command()
@object_argument
@click.argument("sightings", nargs=-1, metavar="[SIGHTING]...")
@click.option("--since", metavar="TIME", help="All of its sightings from this time on.")
@author_options
def split(memory: Memory, object: str, sightings: tuple[str, ...], **options: Any) -> CommandReply:
    """Make a new object of some sightings, which `waylog history` lists."""
    return _reply(memory.split(object, sightings, **options))


@command()
@click.argument("edit", required=False)
@author_options
def undo(memory: Memory, edit: str | None, **signature: Any) -> CommandReply:
    """Undo an edit, or the last one."""
    return _reply(memory.undo(edit, **signature))


@command(past=True)
def places(memory: Memory) -> CommandReply:
    """List the named places."""
    return _places(memory)


@command(context_settings=ALLOW_NEGATIVE_NUMBERS)
@click.argument("name")
@click.argument("points", nargs=-1, metavar="[X,Y]...")
@click.option("--radius", type=float, metavar="METRES", help="Round the one point.")
@click.option("--forget", is_flag=True, help="Remove the name.")
def place(
    memory: Memory, name: str, points: tuple[str, ...], radius: float | None, forget: bool
) -> CommandReply:
    """Name a place: a point with a radius, or the corners of a polygon."""
    numbers: Any = " ".join(points).replace(",", " ").split()
    corners = [numbers[n : n + 2] for n in range(0, len(numbers), 2)]
    if len(corners) == 1 and radius is not None and not forget:
        memory.name_place(name, centre=corners[0], radius=radius)
    elif radius is None and len(corners) not in (1, 2) and forget != bool(corners):
        memory.name_place(name, polygon=corners or None)
    else:
        raise click.UsageError("Give X,Y and --radius, or three or more corners, or --forget alone.")
    return _places(memory)


@command()
@click.argument("path")
@click.option("--robot", metavar="NAME", help="For poses that name none. [robot]")
def correct(memory: Memory, path: str, robot: str | None) -> CommandReply:
    """Apply a loop closure: a recording of where the robot really was."""
    result = memory.correct(path, robot=robot)
    return CommandReply(
        result, lambda: f"Corrected by {result.poses} poses, which merged {result.merged} doubles."
    )


def _places(memory: Memory) -> CommandReply:
    found = memory.places()
    return CommandReply({"places": found}, partial(map_display.format_places, found))
