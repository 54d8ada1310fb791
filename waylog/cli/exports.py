"""The commands that save the map as a picture or as a spreadsheet."""

from pathlib import Path

import click

from waylog.api.memory import Memory
from waylog.api.operations import QUERIES
from waylog.cli.shell import CommandReply, click_parameters, command
from waylog.connectors.exports.spreadsheet import to_csv
from waylog.errors import RefusedError, UnavailableError

file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@command(past=True)
@file_argument
def plot(memory: Memory, file: Path) -> CommandReply:
    """Save the map as a picture: PNG, SVG, PDF or JPEG, by FILE's ending."""
    from waylog.api.viewer import read_map_chart
    from waylog.connectors.exports.plot import picture_format, render_map

    drawing = read_map_chart(memory).drawing()
    count = sum(mark.count for mark in drawing.marks)
    image = render_map(drawing, f"{memory.scope}: {count:,} objects", picture_format(file))
    return _save(memory, file, image, count)


@command(past=True, params=click_parameters(QUERIES["objects"].parameters))
@file_argument
def csv(memory: Memory, file: Path, place: str | None, all: bool) -> CommandReply:
    """Save the objects as CSV, for a spreadsheet."""
    objects = memory.objects(place=place, all=all)
    return _save(memory, file, to_csv(objects, has_hidden=all), len(objects))


def write_file(memory: Memory, file: Path, content: bytes) -> None:
    """Write a file, unless it would overwrite one of the memory's own."""
    from waylog.api.viewer import is_own_file  # Prometheus is slow to import.

    if is_own_file(memory, file):
        raise RefusedError(f"{file} is one of Waylog's own files. Choose another path.")
    try:
        file.write_bytes(content)
    except OSError as error:
        raise UnavailableError(f"Cannot write {file}: {error.strerror}.") from None


def _save(memory: Memory, file: Path, content: bytes, count: int) -> CommandReply:
    """Write a file that shows `count` objects, and say so."""
    write_file(memory, file, content)
    return CommandReply({"objects": count}, lambda: f"Wrote {count:,} object{'s' * (count != 1)} to {file}.")
