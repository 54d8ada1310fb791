"""The commands that show the memory: in a browser, as a picture, and as a spreadsheet."""

from pathlib import Path

import click

from waylog.api.memory import Memory
from waylog.api.wiring import option_or_env
from waylog.cli.service import stop_on_signals
from waylog.cli.shell import CommandReply, command, main, past_options, place_option, shared_options
from waylog.connectors.exports.spreadsheet import to_csv
from waylog.errors import WaylogError
from waylog.server.commands import ServedCommand

QUERIES = {
    "status": "",
    "objects": "in",
    "find": "text near in limit",
    "near": "x y radius limit",
    "when": "time limit",
    "captions": "text near radius time since until robot in limit",
    "ask": "question now since until robot memory",
    "show": "object limit",
    "history": "object",
    "changes": "since until",
    "review": "limit",
    "edits": "",
    "places": "",
    "tasks": "",
    "why": "fact",
    "predicates": "",
    "settings": "",
    "log": "topic start",
    "audit": "offset topic",
    "diff": "a b",
    "verify": "",
}
"""Each command that is served, and the parameters with which it only reads."""
EDITS = {
    "confirm": "object",
    "relabel": "object label",
    "missing": "object",
    "retract": "object",
    "merge": "object into",
    "split": "object sightings since",
    "undo": "edit",
}

file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


def served_commands() -> tuple[list[ServedCommand], list[ServedCommand]]:
    """The queries and the edits."""
    shared = frozenset(str(each.name) for each in (*shared_options(), *past_options()))
    queries, edits = (
        [
            ServedCommand(main.commands[name], frozenset(f"{table[name]} {also}".split()), shared)
            for name in table
        ]
        for table, also in ((QUERIES, "at as_of"), (EDITS, "by reason"))
    )
    return queries, edits


@command(epilog="WAYLOG_TOKEN is the bearer token, and WAYLOG_READ_TOKEN one that cannot write.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 picks one.")
@click.option(
    "--allow-host", "names", multiple=True, metavar="NAME", help="A name it is reached by. Repeatable."
)
def serve(memory: Memory, host: str, port: int, names: tuple[str, ...]) -> list[CommandReply]:
    """Serve the viewer and the HTTP API, until stopped."""
    from waylog.server import service

    guard = service.AccessGuard(
        host.strip("[]"), option_or_env(None, "TOKEN"), option_or_env(None, "READ_TOKEN"), names
    )
    service.serve(memory, *served_commands(), guard, port, stop_on_signals())
    return []


@command(past=True)
@file_argument
def plot(memory: Memory, file: Path) -> CommandReply:
    """Save the map as a picture: PNG, SVG, PDF or JPEG, by FILE's ending."""
    from waylog.api.viewer import read_map_chart
    from waylog.connectors.exports.plot import render_map

    sheet = read_map_chart(memory).drawing()
    count = sum(mark.count for mark in sheet.marks)
    image = render_map(sheet, f"{memory.scope}: {count:,} objects", file.suffix[1:].lower())
    return _save(memory, file, image, count)


@command(past=True)
@file_argument
@place_option
def csv(memory: Memory, file: Path, place: str | None) -> CommandReply:
    """Save the objects as CSV, for a spreadsheet."""
    objects = memory.objects(place=place)
    return _save(memory, file, to_csv(objects), len(objects))


def _save(memory: Memory, file: Path, content: bytes, count: int) -> CommandReply:
    from waylog.api.viewer import is_own_file  # Prometheus is slow to import.

    if is_own_file(memory, file):
        raise WaylogError(f"{file} is one of Waylog's own files. Choose another path.")
    try:
        file.write_bytes(content)
    except OSError as error:
        raise WaylogError(f"Cannot write {file}: {error.strerror}.") from None
    return CommandReply({"objects": count}, lambda: f"Wrote {count:,} object{'s' * (count != 1)} to {file}.")
