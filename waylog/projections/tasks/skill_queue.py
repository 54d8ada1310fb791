"""Keeping a task's goals in step with the facts, and its queue in step with its goals."""

from collections.abc import Iterator

from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.feasibility import find_contradiction
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.skills import compile_skill, skills_overlap, would_hold
from waylog.projections.tasks.tasks import Goal, RobotState, Skill, Task
from waylog.schemas.settings import Settings


def update_goals(entities: EntityTable, task: Task, is_current: bool, settings: Settings) -> None:
    """Set each goal's status from the facts: satisfied, withdrawn or failed.

    Only evidence satisfies a goal, and a satisfied goal is withdrawn once its fact is not believed.
    """
    if task.drive:
        return
    for goal in task.goals.values():
        if entities.is_true(goal.fact):
            goal.status, goal.reason, goal.fruitless = "satisfied", None, 0
        elif goal.status == "satisfied":
            goal.status = "withdrawn"
            goal.withdrawals += is_current and not goal.cancelled
            if goal.withdrawals > settings.task_repairs:
                goal.status, goal.reason = "failed", f"withdrawn {goal.withdrawals} times"
    # An entity that has since become a place can set two goals against each other.
    kept = [goal.fact for goal in task.goals.values() if goal.is_kept]
    facts = [goal.fact for goal in task.goals.values() if goal.is_kept or goal.is_wanted]
    if is_current and find_contradiction(entities, facts):
        for goal in task.goals.values():
            if goal.is_wanted and (reason := find_contradiction(entities, [*kept, goal.fact])):
                goal.status, goal.reason = "failed", reason


def update_queue(entities: EntityTable, task: Task, robot: RobotState) -> Iterator[tuple[str, Skill]]:
    """Rework a task's queue to fit its goals, and yield the rule and the skill of each change.

    Every wanted goal is left active, queued or covered by a repair.
    """
    for index, skill in enumerate(task.queue):
        goal = task.goals[skill.goal]
        task.queue[index] = compile_skill(entities, task, goal, repair=skill.repair)
        if skill.repair and goal.is_wanted and task.queue[index] != skill:
            yield "repair.retarget", task.queue[index]
    for skill in task.queue:
        goal = task.goals[skill.goal]
        if not goal.is_wanted and (skill.repair or not goal.is_kept):
            task.dequeue(goal.name)
            yield "repair.cancel" if skill.repair else "skill.drop", skill

    running = robot.running_for(task)
    active = running.skill if running and not running.stopping else None
    # While a finished skill settles, its retry counts as the active one.
    settling_goal = robot.settling.goal if robot.settling else None
    retry = next((skill for skill in task.queue if skill.goal == settling_goal), None)
    current = robot.running.skill if robot.running else retry
    front = task.queue.index(retry) + 1 if retry else 0
    wanted = [goal for goal in task.goals.values() if goal.is_wanted]
    for goal in sorted(wanted, key=lambda goal: goal.status == "withdrawn" and goal.fact[0] == AT):
        queued = next((skill for skill in task.queue if skill.goal == goal.name), None)
        if goal.status == "pending":
            if not queued and not (active and active.goal == goal.name):
                task.queue.append(compile_skill(entities, task, goal, repair=False))
                yield "skill.queue", task.queue[-1]
        elif _is_covered(entities, task, goal, active):
            if queued and queued.repair:
                task.dequeue(goal.name)
                yield "repair.merge", queued
        elif not (queued and queued.repair):
            repair = compile_skill(entities, task, goal, repair=True)
            position = task.queue.index(queued) if queued else len(task.queue)
            task.dequeue(goal.name)
            if current and position >= front and skills_overlap(entities, repair, current):
                position, front = front, front + 1
            task.queue.insert(position, repair)
            yield "repair.queue", repair


def _is_covered(entities: EntityTable, task: Task, goal: Goal, active: Skill | None) -> bool:
    """Return whether the active repair, or the queued repairs of other goals, would restore a goal."""
    skills = [*([active] if active else []), *(skill for skill in task.queue if skill.goal != goal.name)]
    return would_hold(entities, goal.fact, [step for skill in skills if skill.repair for step in skill.steps])
