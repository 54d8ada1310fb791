"""The commands for tasks."""

import uuid
from functools import partial
from typing import Any

import click

from waylog.api.memory import Memory
from waylog.cli import task_display
from waylog.cli.operations import add_operation, operation_command
from waylog.cli.questions import extra_body_option
from waylog.cli.shell import ALLOW_NEGATIVE_NUMBERS, CommandReply, command, group
from waylog.queries.tasks import TaskOverview

task = group("task", "Start a live task, or retry, change, cancel or resume one.")

add_operation("tasks", task_display.format_overview)
add_operation("why", task_display.format_explanation)


def _reply(overview: TaskOverview) -> CommandReply:
    return CommandReply(overview, partial(task_display.format_overview, overview))


@command(task)
@click.argument("file")
def start(memory: Memory, file: str) -> CommandReply:
    """Start the task in FILE, which holds one `task` event. It is live: an attached executor will act."""
    return _reply(memory.start_task(file))


@command(task)
@click.argument("task")
@click.argument("goal", required=False)
def retry(memory: Memory, task: str, goal: str | None) -> CommandReply:
    """Give the failed goals, or one failed or cancelled GOAL, fresh attempts."""
    return _reply(memory.retry_task(task, goal))


@command(task)
@click.argument("task")
@click.argument("goals", nargs=-1, required=True, metavar="GOAL=FACT...")
def change(memory: Memory, task: str, goals: tuple[str, ...]) -> CommandReply:
    """Give goals other facts, as in "g2=at(bowl, table)" or "g2=not on(bowl, tray)"."""
    if not all("=" in goal for goal in goals):
        raise click.BadParameter('give each goal as GOAL=FACT, as in "g2=at(bowl, table)"')
    facts = {name.strip(): fact for name, fact in (goal.split("=", 1) for goal in goals)}
    return _reply(memory.change_task(task, facts))


@command(task)
@click.argument("task")
@click.argument("goal", required=False)
def cancel(memory: Memory, task: str, goal: str | None) -> CommandReply:
    """Cancel a task, or one GOAL. A skill under way is told to stop."""
    return _reply(memory.cancel_task(task, goal))


@command(task)
@click.argument("task")
def resume(memory: Memory, task: str) -> CommandReply:
    """Make a paused, cancelled or older task go on, or a scheduled one run now."""
    return _reply(memory.resume_task(task))


@command(task)
@click.argument("file")
def watch(memory: Memory, file: str) -> CommandReply:
    """Track a task's things afresh, as after a loss. FILE is its own, with the boxes of now."""
    return _reply(memory.watch_task(file))


@command(task)
@click.argument("words")
@click.option("--entity", "entities", multiple=True, metavar="NAME", help="Repeatable. [those of the scope]")
@click.option("--name", help="The task's. [a new one]")
@click.option("--model", metavar="NAME", help="At OPENAI_BASE_URL. [WAYLOG_MODEL]")
@extra_body_option
@click.option("--zone", metavar="ZONE", help="For days and clock times. [WAYLOG_ZONE, or the machine's]")
@click.option("--start", is_flag=True, help="Ask whether to start it, as a live task.")
def draft(memory: Memory, words: str, name: str | None, start: bool, **options: Any) -> CommandReply:
    """Turn a request in WORDS into a task, and show it. With --json, that is a file for `task start`."""
    drafted = memory.draft_task(words, name=name or f"task-{uuid.uuid4().hex[:8]}", **options)
    goals = task_display.format_draft(drafted)
    if not start:
        return CommandReply(drafted, lambda: goals)
    click.confirm(f"{goals}\nStart it?", abort=True, err=True)
    return _reply(memory.start_task(drafted))


@operation_command("predicates")
@click.argument("name", required=False)
@click.argument("instruction", required=False)
@click.option("--kind", type=click.Choice(["hold", "grip", "state"]), help="For a new predicate.")
@click.option("--undo", metavar="INSTRUCTION", help="The instruction that makes a fact false.")
@click.option("--opposite", metavar="NAME", help="A state that is true exactly when this one is false.")
def predicates(memory: Memory, name: str | None, instruction: str | None, **options: Any) -> CommandReply:
    """Define the predicate if one is given, and then list them all."""
    if name is not None:
        if instruction is None:
            raise click.UsageError("Give the predicate's INSTRUCTION too.")
        memory.define_predicate(name, instruction, **options)
    table = memory.predicates()
    return CommandReply({"predicates": table}, partial(task_display.format_predicates, table))


@command(context_settings=ALLOW_NEGATIVE_NUMBERS)
@click.argument("object", metavar="TARGET")
@click.option("--robot", metavar="NAME", help="[the one that last saw it, or the scope's only one]")
def goto(memory: Memory, object: str, robot: str | None) -> CommandReply:
    """Send a robot to a place, a point, or where it can see an object. This is a live task.

    TARGET is a named place, X,Y or X,Y,YAW, an object's id, or a text to find.
    """
    return _reply(memory.goto(object, robot=robot))


@command()
@click.argument("entity")
@click.argument("object", required=False)
@click.option(
    "--one-of-many", is_flag=True, help="A like thing seen elsewhere is another, unless this one is missing."
)
def bind(memory: Memory, entity: str, object: str | None, one_of_many: bool) -> CommandReply:
    """Say that a task's ENTITY is an OBJECT of the graph, or without one that it no longer is."""
    return _reply(memory.bind(entity, object, unique=not one_of_many))
