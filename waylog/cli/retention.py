"""The command that shows, sets and applies a scope's retention."""

from typing import Any

import click

from waylog.api.memory import Memory
from waylog.api.results import Retention
from waylog.cli.display import format_table
from waylog.cli.shell import CommandReply, command
from waylog.schemas.retention import RETAINED_KINDS
from waylog.schemas.times import format_duration, to_iso


@command()
@click.option("--frames", metavar="AGE", help="Keep camera frames so long, as 12h, 30d or forever.")
@click.option("--inputs", metavar="AGE", help="Keep the inputs that the ledger has a copy of so long.")
@click.option("--mutations", metavar="AGE", help="Keep routine mutations so long.")
@click.option("--sightings", metavar="AGE", help="Keep routine sightings in the map so long.")
@click.option("--apply", is_flag=True, help="Delete what is past its age now. Setting an age does so too.")
def retention(memory: Memory, **options: Any) -> CommandReply:
    """Show or set how long routine records are kept."""
    result = memory.retention(**options)
    return CommandReply(result, lambda: _format_retention(result))


def _format_retention(result: Retention) -> str:
    """Format each kind's age, and the time up to which it has expired."""
    rows = []
    for kind in RETAINED_KINDS:
        age, until = getattr(result, kind), result.expired_until.get(kind)
        kept = "forever" if age is None else format_duration(age)
        rows.append((kind, kept, "nothing" if until is None else f"up to {to_iso(until)}"))
    return format_table(rows, ("kind", "kept", "expired"))
