"""The wording of the names that a predicate's template does not suit: `crate 1`, and the robot itself."""

import re

from waylog.projections.tasks.tasks import Task


def reword(task: Task, text: str) -> str:
    """Return a text with no article before a numbered thing, in which the robot is simply told to go.

    A task that is only a list of lasting goals keeps its templates' words, which executors may match.
    """
    for name in (name for name, thing in task.things.items() if name != thing.name and name in text):
        text = re.sub(
            rf"\b([Tt])he ({re.escape(name)})\b",
            lambda found: found[2] if found[1] == "t" else found[2][0].upper() + found[2][1:],
            text,
        )
    if f"Move the {task.robot} " in text and _is_job(task):
        text = text.replace(f"Move the {task.robot} to the ", "Go to the ")
        text = text.replace(f"Move the {task.robot} away from the ", "Leave the ")
    return text


def _is_job(task: Task) -> bool:
    """Return whether a task has steps, false goals, things, a priority or times."""
    has_steps = any(goal.once or goal.after or not goal.value for goal in task.goals.values())
    return has_steps or bool(task.things or task.timing) or task.priority is not None
