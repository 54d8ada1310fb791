"""When the map is asked to choose an object for a described entity, and to choose again."""

from waylog.projections.task_map import ObjectRequest
from waylog.projections.tasks.planner import Planner
from waylog.projections.tasks.tasks import Goal, Task


def choose_objects(planner: Planner, task: Task) -> bool:
    """Bind each of a task's described entities that needs an object, and return whether any was bound."""
    has_chosen = False
    subjects = {goal.fact[1] for goal in task.goals.values()}
    for name in sorted(task.things, key=subjects.__contains__):  # The table, and then a cup that is on it.
        goals = [goal for goal in task.goals.values() if name in goal.fact[1:]]
        goals = [goal for goal in goals if not (goal.cancelled or goal.has_served)]
        if goals and not _is_being_handled(planner, task, goals) and _choose(planner, task, name, goals):
            has_chosen = True
            if (running := planner.open(task).running_for(task)) and task.goals[running.skill.goal] in goals:
                planner.withdraw_instruction(task)  # It has not begun, and has the old object's position.
    return has_chosen


def _is_being_handled(planner: Planner, task: Task, goals: list[Goal]) -> bool:
    """Return whether the robot has begun a skill for one of the goals. It may have taken the object."""
    running = planner.tasks.robots[task.robot].running_for(task)
    return bool(running and running.started is not None and task.goals[running.skill.goal] in goals)


def _choose(planner: Planner, task: Task, name: str, goals: list[Goal]) -> bool:
    """Bind an entity to the object that the robot has delivered, or to another if its own will not do."""
    map, tasks, thing = planner.map, planner.tasks, task.things[name]
    running = tasks.robots[task.robot].running_for(task)
    for goal in goals:
        has_been_tried = goal.fruitless > bool(running and running.skill.goal == goal.name)
        is_due = has_been_tried and goal.value and goal.fact[1] == name
        if is_due and map.choose_delivered(thing, goal.fact, task.first_tried[goal.name], planner.step):
            return True
    if not _needs_object(planner, task, name, goals):
        return False
    is_subject = all(goal.value and goal.fact[1] == name for goal in goals)
    facts = [goal.fact for goal in goals if is_subject]
    request = ObjectRequest(name, thing, task.robot, facts)
    return map.choose(request, lambda other: other in task.things or tasks.is_described(other), planner.step)


def _needs_object(planner: Planner, task: Task, name: str, goals: list[Goal]) -> bool:
    """Return whether an entity has no object, or one that is gone or has left its place before any work."""
    if (state := planner.map.bound_object(name)) is None:
        return True
    entity, robot = planner.entities[name], planner.tasks.robots[task.robot]
    if state.status == "present":
        place = task.things[name].place
        is_untouched = not any(goal.is_reached or goal.fruitless for goal in goals)
        return bool(place and is_untouched and not planner.map.is_in(name, place))
    settling = robot.settling if robot.task == task.name else None
    is_awaited = settling and task.goals[settling.goal] in goals and planner.now(task.robot) < settling.until
    # What a gripper holds, or what was put in a cupboard, is gone from its old position and is not lost.
    return not (is_awaited or planner.entities.hold(entity) or entity.at)
