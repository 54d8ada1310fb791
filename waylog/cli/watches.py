"""The commands that make a task of words, and that start its tracking afresh."""

import uuid
from functools import partial

import click

from waylog.api.memory import Memory
from waylog.cli import task_display
from waylog.cli.display import format_table
from waylog.cli.shell import CommandReply, command
from waylog.cli.tasks import task
from waylog.schemas.task_events import format_fact


@command(task)
@click.argument("file")
def watch(memory: Memory, file: str) -> CommandReply:
    """Track a task's things afresh, as after a loss. FILE is its own, with the boxes of now."""
    overview = memory.watch_task(file)
    return CommandReply(overview, partial(task_display.format_overview, overview))


@command(task)
@click.argument("words")
@click.option("--entity", "entities", multiple=True, metavar="NAME", help="Repeatable. [those of the scope]")
@click.option("--name", help="The task's. [a new one]")
@click.option("--model", metavar="NAME", help="At OPENAI_BASE_URL. [WAYLOG_MODEL]")
@click.option("--start", is_flag=True, help="Ask whether to start it, as a live task.")
def draft(
    memory: Memory, words: str, entities: tuple[str, ...], name: str | None, model: str | None, start: bool
) -> CommandReply:
    """Turn a request in WORDS into goals, and show them. With --json, that is a file for `task start`."""
    drafted = memory.draft_task(
        words, name=name or f"task-{uuid.uuid4().hex[:8]}", entities=entities, model=model
    )
    goals = format_table(
        [(each["goal"], format_fact(each["fact"])) for each in drafted["goals"]], ("goal", "fact")
    )
    if not start:
        return CommandReply(drafted, lambda: goals)
    click.confirm(f"{goals}\nStart it?", abort=True, err=True)
    overview = memory.start_task(drafted)
    return CommandReply(overview, partial(task_display.format_overview, overview))
