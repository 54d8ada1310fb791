"""The command that shows, sets and applies a scope's retention."""

import re
from functools import partial
from typing import Any

import click

from waylog.api.memory import Memory
from waylog.api.results import Retention
from waylog.cli.display import format_table
from waylog.cli.shell import CommandReply, command
from waylog.schemas.retention import RETAINED_KINDS
from waylog.schemas.times import format_duration, to_iso


def _check_unit(context: click.Context, parameter: click.Parameter, age: str | None) -> str | None:
    """Refuse a bare number. Whoever means 30 days by `30` would lose all but 30 seconds, at once."""
    if age and re.fullmatch(r"\s*[0-9.]*[1-9][0-9.]*\s*", age):
        raise click.BadParameter(f"give the age a unit, as in {age.strip()}d or {age.strip()}s.")
    return age


age_option = partial(click.option, metavar="AGE", callback=_check_unit)


@command()
@age_option("--frames", help="Keep camera frames so long, as 12h, 30d or forever.")
@age_option("--inputs", help="Keep the inputs that the ledger has a copy of so long.")
@age_option("--mutations", help="Keep routine mutations so long.")
@age_option("--sightings", help="Keep routine sightings in the map so long.")
@click.option("--apply", is_flag=True, help="Delete what is past its age now.")
def retention(memory: Memory, **options: Any) -> CommandReply:
    """Show or set how long routine records are kept.

    Setting an age deletes what is past it at once, and does not ask.
    """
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
