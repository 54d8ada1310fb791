"""The commands that save the map: as a picture, or as a file for another tool."""

from pathlib import Path

import click

from waylog.api.exports import write_output
from waylog.api.floor_plans import FloorPlans
from waylog.api.memory import Memory
from waylog.api.operations import QUERIES
from waylog.cli.shell import CommandReply, click_parameters, command
from waylog.connectors.exports.formats import ending_of, load_encoder
from waylog.errors import WaylogError

FILE = click.Path(dir_okay=False, path_type=Path)


@command(past=True)
@click.argument("file", type=FILE)
@click.option("--floor", type=float, metavar="Z", help="Only the floor at this height, on its plan.")
def plot(memory: Memory, file: Path, floor: float | None) -> CommandReply:
    """Save the map as a picture: PNG, SVG, PDF or JPEG, by FILE's ending."""
    from waylog.api.viewer import read_map_chart
    from waylog.connectors.exports.plot import picture_format, render_map

    plan = FloorPlans(memory).to_plot(floor)
    drawing = read_map_chart(memory).on_floor(floor).drawing()
    count = sum(mark.count for mark in drawing.marks)
    title = f"{memory.scope}: {count:,} objects"
    write_output(memory._handle, file, render_map(drawing, title, picture_format(file), plan))
    return _saved(file, count)


def _check_format(context: click.Context, parameter: click.Parameter, file: Path) -> Path:
    """Refuse a file that has an unknown ending, or whose library is missing, before the home is opened."""
    try:
        load_encoder(ending_of(file))
    except WaylogError as error:
        raise click.ClickException(str(error)) from error
    return file


@command(past=True, params=click_parameters(QUERIES["objects"].parameters))
@click.argument("file", type=FILE, callback=_check_format)
def save(memory: Memory, file: Path, place: str | None, all: bool) -> CommandReply:
    """Save the map for another tool, by FILE's ending: .geojson, .parquet, .mcap, .rrd or .csv."""
    return _saved(file, memory.save(file, place=place, all=all))


@command(past=True, params=click_parameters(QUERIES["objects"].parameters))
@click.argument("file", type=FILE)
def csv(memory: Memory, file: Path, place: str | None, all: bool) -> CommandReply:
    """Save the objects as CSV, whatever FILE's ending."""
    return _saved(file, memory.save(file, format="csv", place=place, all=all))


def _saved(file: Path, count: int) -> CommandReply:
    """Say that a file with `count` objects was written."""
    return CommandReply({"objects": count}, lambda: f"Wrote {count:,} object{'s' * (count != 1)} to {file}.")
