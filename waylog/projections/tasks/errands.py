"""Driving somewhere, as a task of one goal. So every motion is an instruction, and audits like the rest."""

from collections.abc import Sequence

from waylog.projections.tasks.tasks import Errand, Goal, Robot, Task, Tasks

GOAL = "arrive"


def errand_task(name: str, like: Task, target: str, errand: Errand) -> Task:
    """`like` gives its id, its robot, and whether it is live."""
    x, y, _ = errand.destination
    goal = Goal(
        GOAL, ("near", like.robot, target), f"Go to the {target}, by driving to ({x:z.2f}, {y:z.2f})."
    )
    return Task(
        name, like.id, like.robot, {GOAL: goal}, like.live, like.recording, like.rules_version, errand=errand
    )


def interrupted_by_errand(tasks: Tasks, robot: Robot | None) -> str | None:
    """The task that a new errand would interrupt. One errand replaces another."""
    if robot is None:
        return None
    errand = tasks[robot.task].errand
    return errand.interrupts if errand else robot.task


def is_within(a: Sequence[float], b: Sequence[float], metres: float) -> bool:
    dx, dy = a[0] - b[0], a[1] - b[1]
    return dx * dx + dy * dy <= metres * metres
