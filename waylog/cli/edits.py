"""The commands that put the map right."""

from typing import Any

import click

from waylog.api.memory import Memory
from waylog.api.operations import EDITS
from waylog.cli import map_display
from waylog.cli.ingest import axes_option
from waylog.cli.operations import add_operation
from waylog.cli.shell import ALLOW_NEGATIVE_NUMBERS, CommandReply, command

add_operation("review", map_display.format_review_queue)
add_operation("edits", map_display.format_edits)
add_operation("places", map_display.format_places)
add_operation("ignored", map_display.format_ignored)
add_operation("ignore", map_display.format_ignored)
add_operation("synonyms", map_display.format_synonyms)
for edit_name in EDITS.keys() - {"ignore", "synonyms", "alert"}:
    add_operation(edit_name, map_display.format_edit_result)


@command(context_settings=ALLOW_NEGATIVE_NUMBERS)
@click.argument("name")
@click.argument("points", nargs=-1, metavar="[X,Y]...")
@click.option("--radius", type=float, metavar="METRES", help="Round the one point.")
@click.option("--floor", type=float, metavar="Z", help="The height of its floor. [all floors]")
@click.option("--forget", is_flag=True, help="Remove the name.")
def place(
    memory: Memory,
    name: str,
    points: tuple[str, ...],
    radius: float | None,
    floor: float | None,
    forget: bool,
) -> CommandReply:
    """Name a place: a point with a radius, or the corners of a polygon."""
    numbers: Any = " ".join(points).replace(",", " ").split()
    if radius is None and any(point.count(",") == 2 for point in points):
        raise click.UsageError("A corner is X,Y. Give the height of a polygon with --floor.")
    corners = [numbers[n : n + 2] for n in range(0, len(numbers), 2)]
    if 0 < len(numbers) <= 3 and radius is not None and not forget:
        memory.name_place(name, centre=numbers, radius=radius, floor=floor)
    elif radius is None and len(corners) not in (1, 2) and forget != bool(corners):
        memory.name_place(name, polygon=corners or None, floor=floor)
    else:
        raise click.UsageError("Give X,Y and --radius, or three or more corners, or --forget alone.")
    places = memory.places()
    return CommandReply({"places": places}, lambda: map_display.format_places(places))


@command()
@click.argument("path")
@click.option("--robot", metavar="NAME", help="For poses that name none. [robot]")
@axes_option
def correct(memory: Memory, path: str, robot: str | None, trajectory_axes: str | None) -> CommandReply:
    """Apply a loop closure: a recording of where the robot really was."""
    result = memory.correct(path, robot=robot, trajectory_axes=trajectory_axes)
    doubles = f"{result.merged} double{'s' * (result.merged != 1)}"
    text = f"Corrected by {result.poses} pose{'s' * (result.poses != 1)}, which merged {doubles}."
    return CommandReply(result, lambda: text)
