"""Keeping a task's goals in step with the facts, and its queue in step with its goals."""

from collections.abc import Iterator

from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.feasibility import find_contradiction
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.skills import compile_skill, skills_overlap, would_hold
from waylog.projections.tasks.tasks import Goal, RobotState, Skill, Task
from waylog.schemas.settings import Settings


def update_goals(things: EntityTable, task: Task, is_current: bool, settings: Settings) -> None:
    """Only evidence satisfies a goal, and a satisfied goal needs its fact."""
    if task.errand:
        return
    for goal in task.goals.values():
        if things.is_true(goal.fact):
            goal.status, goal.reason, goal.fruitless = "satisfied", None, 0
        elif goal.status == "satisfied":
            goal.status = "withdrawn"
            goal.withdrawals += is_current and not goal.cancelled
            if goal.withdrawals > settings.task_repairs:
                goal.status, goal.reason = "failed", f"withdrawn {goal.withdrawals} times"
    # An entity that has since become a place can set two goals against each other.
    kept = [goal.fact for goal in task.goals.values() if goal.is_kept]
    if is_current and find_contradiction(
        things, [g.fact for g in task.goals.values() if g.is_kept or g.is_wanted]
    ):
        for goal in task.goals.values():
            if goal.is_wanted and (reason := find_contradiction(things, [*kept, goal.fact])):
                goal.status, goal.reason = "failed", reason


def update_queue(things: EntityTable, task: Task, robot: RobotState) -> Iterator[tuple[str, Skill]]:
    """Leave every wanted goal active, queued or covered by a repair. Yields each change, with its rule."""
    for index, skill in enumerate(task.queue):
        goal = task.goals[skill.goal]
        task.queue[index] = compile_skill(things, task, goal, repair=skill.repair)
        if skill.repair and goal.is_wanted and task.queue[index] != skill:
            yield "repair.retarget", task.queue[index]
    for skill in task.queue:
        goal = task.goals[skill.goal]
        if not goal.is_wanted and (skill.repair or not goal.is_kept):
            task.take(goal.name)
            yield "repair.cancel" if skill.repair else "skill.drop", skill

    running = robot.running_for(task)
    active = running.skill if running and not running.stopping else None
    # While a finished skill settles, its retry counts as the active one.
    retry = next((s for s in task.queue if robot.settling and s.goal == robot.settling.goal), None)
    beside = robot.running.skill if robot.running else retry
    front = task.queue.index(retry) + 1 if retry else 0
    wanted = [goal for goal in task.goals.values() if goal.is_wanted]
    for goal in sorted(wanted, key=lambda goal: goal.status == "withdrawn" and goal.fact[0] == AT):
        queued = next((skill for skill in task.queue if skill.goal == goal.name), None)
        if goal.status == "pending":
            if not queued and not (active and active.goal == goal.name):
                task.queue.append(compile_skill(things, task, goal, repair=False))
                yield "skill.queue", task.queue[-1]
        elif _is_covered(things, task, goal, active):
            if queued and queued.repair:
                task.take(goal.name)
                yield "repair.merge", queued
        elif not (queued and queued.repair):
            repair = compile_skill(things, task, goal, repair=True)
            position = task.queue.index(queued) if queued else len(task.queue)
            task.take(goal.name)
            if beside and position >= front and skills_overlap(things, repair, beside):
                position, front = front, front + 1
            task.queue.insert(position, repair)
            yield "repair.queue", repair


def _is_covered(things: EntityTable, task: Task, goal: Goal, active: Skill | None) -> bool:
    """Whether the active repair, or the queued repairs of other goals, would restore it."""
    skills = [*([active] if active else []), *(skill for skill in task.queue if skill.goal != goal.name)]
    return would_hold(things, goal.fact, [step for skill in skills if skill.repair for step in skill.steps])
