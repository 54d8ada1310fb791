"""The commands that query the memory."""

import math
from typing import Any

import click
from msgspec.structs import asdict

from waylog.api.arguments import NEAR_METRES
from waylog.api.memory import Memory
from waylog.api.memory.auditing import Status
from waylog.cli import display
from waylog.cli.shell import ALLOW_NEGATIVE_NUMBERS, CommandReply, command, limit_option, place_option


def status_reply(memory: Memory, status: Status, scope: str | None = None) -> CommandReply:
    fields = {**asdict(status), "lag": memory.lag(scope)}
    return CommandReply(fields, lambda: display.format_status(fields))


@command(past=True)
def status(memory: Memory) -> CommandReply:
    """Count what the scope holds, and give its digest and each processor's lag."""
    return status_reply(memory, memory.status())


@command(past=True)
@place_option
def objects(memory: Memory, place: str | None) -> CommandReply:
    """List every object: what is present first, and then the most often seen."""
    found = memory.objects(place=place)
    return CommandReply({"objects": found}, lambda: display.format_objects(found, "confidence"))


@command(past=True)
@click.argument("text", nargs=-1, required=True)
@click.option("--near", metavar="TEXT|OBJECT", help="Only beside such a thing.")
@place_option
@limit_option
def find(memory: Memory, text: tuple[str, ...], **options: Any) -> CommandReply:
    """Find the objects that were seen as TEXT."""
    found = memory.find(" ".join(text), **options)

    def for_people() -> str:
        hits = display.format_objects(found.objects, "match", "Not seen.")
        if found.objects or not found.similar:
            return hits
        return (
            f"{hits}\n\nSimilar, but not what you asked for:\n"
            f"{display.format_objects(found.similar, 'match')}"
        )

    return CommandReply(found, for_people)


@command(past=True, context_settings=ALLOW_NEGATIVE_NUMBERS)
@click.argument("x", type=float)
@click.argument("y", type=float)
@click.option("--radius", type=float, default=math.inf, metavar="METRES", help="Look no further.")
@limit_option
def near(memory: Memory, x: float, y: float, radius: float, limit: int) -> CommandReply:
    """Find the objects nearest to a point of the map."""
    found = memory.near(x, y, radius=radius, limit=limit)
    return CommandReply({"objects": found}, lambda: display.format_objects(found, "metres"))


@command(past=True, context_settings=ALLOW_NEGATIVE_NUMBERS)
@click.argument("time")
@limit_option
def when(memory: Memory, time: str, limit: int) -> CommandReply:
    """Find the objects seen nearest to a time.

    TIME is Unix seconds, or ISO 8601 with a zone.
    """
    found = memory.when(time, limit=limit)
    return CommandReply({"objects": found}, lambda: display.format_objects(found, "seconds"))


@command(past=True)
@click.argument("text", nargs=-1)
@click.option("--near", type=(float, float), metavar="X Y", help="Rank by distance; with TEXT, filter by it.")
@click.option(
    "--radius", type=float, metavar="METRES", help=f"From --near. With TEXT, {NEAR_METRES:g} if not given."
)
@click.option("--time", metavar="TIME", help="Rank by nearness in time, in place of TEXT.")
@click.option("--since", metavar="TIME", help="Nothing earlier.")
@click.option("--until", metavar="TIME", help="Nothing later.")
@click.option("--robot", metavar="NAME", help="Only this robot's.")
@place_option
@limit_option
def captions(memory: Memory, text: tuple[str, ...], **filters: Any) -> CommandReply:
    """Search the scene captions by text, position and time."""
    found = memory.captions(" ".join(text) if text else None, **filters)

    def for_people() -> str:
        hits = display.format_captions(found.captions)
        if found.captions or not found.similar:
            return hits
        return f"{hits}\n\nSimilar, but not what you asked for:\n{display.format_captions(found.similar)}"

    return CommandReply(found, for_people)
