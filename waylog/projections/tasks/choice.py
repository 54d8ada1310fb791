"""When the map is asked to choose an object for a described entity, and to choose again."""

from collections.abc import Iterator

from waylog.projections.task_map import ObjectRequest, TaskMap
from waylog.projections.tasks.planner import Planner
from waylog.projections.tasks.tasks import Goal, Task


def choose_objects(planner: Planner, task: Task) -> bool:
    """Bind each of a task's described entities that needs an object, and return whether any was bound."""
    has_chosen = False
    subjects = {goal.fact[1] for goal in task.goals.values()}
    for name in sorted(task.things, key=subjects.__contains__):  # The table, and then a cup that is on it.
        choice = ObjectChoice(planner, task, name)
        if choice.update():
            has_chosen = True
            running = planner.open(task).running_for(task)
            if running and task.goals[running.skill.goal] in choice.goals:
                planner.withdraw_instruction(task)  # It has not begun, and has the old object's position.
    return has_chosen


def bans(map: TaskMap, task: Task, name: str) -> list[Goal]:
    """Return a described entity's goals if all are bans: they ask that no such thing be in a spot."""
    goals = _goals_naming(task, name)
    are_bans = all(not goal.value and goal.fact[1] == name and map.can_show(goal.fact) for goal in goals)
    return goals if are_bans else []


def sightings_to_break(ban: Goal) -> int:
    """Return how often a thing must be seen to count against a ban. It takes two to withdraw any goal."""
    return 2 if ban.status == "satisfied" else 1


class ObjectChoice:
    """The rules that keep one described entity bound to the right object."""

    def __init__(self, planner: Planner, task: Task, name: str) -> None:
        self._planner, self._map, self._step = planner, planner.map, planner.step
        self._task, self._name, self._robot = task, name, planner.tasks.robots[task.robot]
        self._request = ObjectRequest(name, task.things[name], task.robot, self._is_described)
        self.goals = _open_goals(task, name)

    def update(self) -> bool:
        """Apply the rules, and return whether the entity has another object, or its object has moved."""
        running = self._robot.running_for(self._task)
        if running and running.started is not None and self._task.goals[running.skill.goal] in self.goals:
            return False  # The robot may have taken the object.
        if not self.goals:
            return False
        if bans(self._map, self._task, self._name):
            # With no object, a ban has sent nothing away. It would take a stranger and let it go, for ever.
            is_delivered = self._map.bound_object(self._name) is not None and self._take_delivery()
            return self._choose_in_the_way() or is_delivered
        is_delivered = self._take_delivery()
        is_kept = any(goal.is_reached and not goal.once and goal.fact[1] == self._name for goal in self.goals)
        if is_kept and not self._map.is_bound_by_person(self._name):
            self._map.follow(self._name, self._step)
        return is_delivered or self._choose()

    def _take_delivery(self) -> bool:
        """Tell the map of the move that a finished skill has made. Return whether it has seen the result."""
        for goal in self._finished_goals():
            skill = self._task.finished[goal.name]
            if self._map.shows(goal.fact, goal.value, self._step):
                continue
            request = self._request._replace(is_taken=self._is_needed)
            if self._map.take_delivery(request, goal.fact, goal.value, skill, self._step):
                return True
            is_told = goal.value and self._planner.entities.holds(goal.fact, goal.value)
            if is_told and self._map.shows(goal.fact, False, self._step):
                self._map.take_away(self._name, skill, self._step)
        return False

    def _finished_goals(self) -> Iterator[Goal]:
        """Yield the goals for which a skill has moved the entity, by the executor's word."""
        for goal in self.goals:
            if goal.fact[1] == self._name and goal.fruitless and goal.name in self._task.finished:
                yield goal

    def _choose(self) -> bool:
        """Choose an object that meets the goals already, or else any if the entity's own will not do."""
        goals, entities = _goals_naming(self._task, self._name), self._planner.entities
        is_subject = all(goal.value and goal.fact[1] == self._name for goal in goals)
        facts, needs_object = [goal.fact for goal in goals if is_subject], self._needs_object()
        is_met = all(entities.is_true(fact) or self._map.shows(fact, True, self._step) for fact in facts)
        may_change = needs_object or not (is_met or self._map.is_bound_by_person(self._name))
        if facts and may_change and self._map.choose(self._request, facts, self._step):
            return True
        return needs_object and (self._map.choose(self._request, (), self._step) or self._release_spent())

    def _release_spent(self) -> bool:
        """Unbind an object that an earlier run has taken from the thing's place, and return whether so."""
        map, name = self._map, self._name
        is_present = (state := map.bound_object(name)) is not None and state.status == "present"
        if is_spent := is_present and bool(self._task.stale_until) and not map.is_bound_by_person(name):
            map.release(name, self._step)
        return is_spent

    def _needs_object(self) -> bool:
        """Return whether the entity has no object, or one that is gone or left its place before any work."""
        if (state := self._map.bound_object(self._name)) is None:
            return True
        task, planner, place = self._task, self._planner, self._request.thing.place
        if state.status == "present":
            is_untouched = not any(
                goal.is_reached or goal.fruitless for goal in _goals_naming(task, self._name)
            )
            return bool(place and is_untouched and not self._map.is_in(self._name, place))
        settling = self._robot.settling if self._robot.task == task.name else None
        is_awaited = (
            settling and task.goals[settling.goal] in self.goals and planner.now(task.robot) < settling.until
        )
        # What a gripper holds, or what was put in a cupboard, is gone from its old position and is not lost.
        entity = planner.entities[self._name]
        return not (is_awaited or planner.entities.hold(entity) or entity.at)

    def _choose_in_the_way(self) -> bool:
        """Choose an object that breaks a ban, once the entity's own does not. A step moves only one."""
        map, step, is_bound = self._map, self._step, self._map.bound_object(self._name) is not None
        if map.is_bound_by_person(self._name) or any(map.is_in_the_way(ban.fact, step) for ban in self.goals):
            return False
        finished = list(self._finished_goals())
        unspent = [
            ban for ban in self.goals if not (is_bound and ban.once and (ban.is_reached or ban in finished))
        ]
        for ban in unspent:
            if map.choose_in_the_way(self._request, ban.fact, sightings_to_break(ban), step):
                self._planner.open(self._task)
                if is_bound:  # The attempts so far were for another thing, which is out of the way.
                    ban.fruitless = 0
                return True
        if is_released := is_bound and unspent == self.goals:
            map.release(self._name, step)
        return is_released

    def _is_described(self, name: str) -> bool:
        return name in self._task.things or self._planner.tasks.describer(name) is not None

    def _is_needed(self, name: str) -> bool:
        """Return whether a task in force has still to move a described entity, or to keep it where it is."""
        task = self._task if name in self._task.things else self._planner.tasks.describer(name)
        return bool(task and _open_goals(task, name))


def _goals_naming(task: Task, name: str) -> list[Goal]:
    return [goal for goal in task.goals.values() if name in goal.fact[1:] and not goal.cancelled]


def _open_goals(task: Task, name: str) -> list[Goal]:
    """Return the goals that name an entity, but for the steps that have served."""
    return [goal for goal in _goals_naming(task, name) if not goal.has_served]
