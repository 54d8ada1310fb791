"""Keeping a task's queue in step with its goals."""

from collections.abc import Iterator

from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.skills import compile_skill, skills_overlap, would_hold
from waylog.projections.tasks.tasks import Goal, RobotState, Skill, Task


def update_queue(entities: EntityTable, task: Task, robot: RobotState) -> Iterator[tuple[str, Skill]]:
    """Rework a task's queue to fit its goals, and yield the rule and the skill of each change.

    Every goal that is ready is left active, queued or covered by a repair.
    """
    for index, skill in enumerate(task.queue):
        goal = task.goals[skill.goal]
        task.queue[index] = compile_skill(entities, task, goal, repair=skill.repair)
        if skill.repair and goal.is_wanted and task.queue[index] != skill:
            yield "repair.retarget", task.queue[index]
    for skill in task.queue:
        goal = task.goals[skill.goal]
        if not goal.is_ready and (skill.repair or goal.once or not goal.is_kept):
            task.dequeue(goal.name)
            yield "repair.cancel" if skill.repair else "skill.drop", skill

    running = robot.running_for(task)
    active = running.skill if running and not running.stopping else None
    # While a finished skill settles, its retry counts as the active one.
    settling_goal = robot.settling.goal if robot.settling else None
    retry = next((skill for skill in task.queue if skill.goal == settling_goal), None)
    current = robot.running.skill if robot.running else retry
    front = task.queue.index(retry) + 1 if retry else 0
    ready = [goal for goal in task.goals.values() if goal.is_ready]
    for goal in sorted(ready, key=lambda goal: goal.status == "withdrawn" and goal.fact[0] == AT):
        queued = next((skill for skill in task.queue if skill.goal == goal.name), None)
        if goal.status == "pending":
            if not queued and not (active and active.goal == goal.name):
                # A step follows the one before it at once, so that no door stands open for other work.
                position, front = (front, front + 1) if goal.after else (len(task.queue), front)
                task.queue.insert(position, skill := compile_skill(entities, task, goal, repair=False))
                yield "skill.queue", skill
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
    repairs = [skill for skill in skills if skill.repair]
    if not repairs:
        return False
    if any(skill.goal == goal.name and goal.fact in skill.undo for skill in repairs):
        return not goal.value
    return goal.value and would_hold(entities, goal.fact, [step for skill in repairs for step in skill.steps])
