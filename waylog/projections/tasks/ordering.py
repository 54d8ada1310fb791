"""The order that `after` gives to a task's goals."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from waylog.projections.outputs import EventRefused, UnknownName
from waylog.projections.tasks.tasks import Goal


class GoalOrder:
    """A task's goals as a directed acyclic graph. Goals that make no such graph are refused."""

    def __init__(self, goals: Iterable[Goal]) -> None:
        by_name = {goal.name: goal for goal in goals}
        self._next: dict[str, list[Goal]] = {name: [] for name in by_name}
        for goal in by_name.values():
            for name in goal.after:
                if name not in by_name:
                    raise UnknownName(
                        f"goal {goal.name!r} comes after the unknown goal {name!r}; "
                        f"the goals are {', '.join(by_name)}"
                    )
                self._next[name].append(goal)
        self.goals = [by_name[name] for name in _sorted_names(by_name)]
        """Each goal comes after those that it waits for."""
        self._earlier: dict[str, set[str]] = {}
        for goal in self.goals:
            self._earlier[goal.name] = set(goal.after).union(*(self._earlier[name] for name in goal.after))

    def next(self, goal: Goal) -> list[Goal]:
        """Return the goals that come directly after a goal, without those that are cancelled."""
        return [other for other in self._next[goal.name] if not other.cancelled]

    def precedes(self, earlier: Goal, later: Goal) -> bool:
        """Return whether one goal has to be reached before another, directly or through others."""
        return earlier.name in self._earlier[later.name]

    def may_be_kept(self, kept: Goal, goal: Goal) -> bool:
        """Return whether one goal may have to hold while the robot works on another."""
        if self.precedes(goal, kept):
            return False
        return not kept.once or any(
            other is not goal and not self.precedes(other, goal) for other in self.next(kept)
        )


def _sorted_names(goals: dict[str, Goal]) -> list[str]:
    """Return the goals' names in a topological order, or refuse a cycle."""
    if not any(goal.after for goal in goals.values()):
        return list(goals)
    try:
        return list(TopologicalSorter({name: goal.after for name, goal in goals.items()}).static_order())
    except CycleError as error:
        raise EventRefused(f"the goals form a cycle: {' after '.join(reversed(error.args[1]))}") from None
