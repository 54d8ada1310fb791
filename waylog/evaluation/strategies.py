"""REMM's three ways of answering a change, and having no memory. Only the first is the product.

All of them pass their evidence through the product's gates and facts. They differ in what a fact does next.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from waylog.projections.fold import Projection
from waylog.projections.store.tables import TableStore
from waylog.schemas.ledger import Entry, InputEvent
from waylog.schemas.records import Output
from waylog.schemas.task_events import ChangeGoals, Fact, SkillReported, StartTask


class ArmCommand(NamedTuple):
    """A skill for the simulated arm: the facts to make true, in order, for one goal."""

    task: str
    goal: str
    steps: Sequence[Fact]
    repair: bool


class Strategy(Protocol):
    """A way to keep track of a task's goals and direct the arm, which an episode scores."""

    def feed(self, event: InputEvent) -> object:
        """Take in the next event of the episode."""

    def next_command(self) -> ArmCommand | None:
        """Return what the idle arm is to do, or None if it is to wait."""

    def believes(self, fact: Fact) -> bool:
        """Return whether the strategy holds a fact to be true."""

    def satisfied(self, task: str, goal: str) -> bool:
        """Return whether the strategy holds a goal to be satisfied."""

    def repairing(self) -> set[str]:
        """Return the goals that have a repair, queued or active."""


class ExplicitInvalidation:
    """Waylog's own strategy, in which a changed fact withdraws its goals and queues their repair.

    It is the real fold, run in memory.
    """

    def __init__(self) -> None:
        self.projection, self._offsets = Projection(TableStore(), "tabletop"), count()
        self.state = self.projection.tasks

    def feed(self, event: InputEvent) -> list[Output]:
        """Fold the event as the ledger's next entry, and return the records that it gives."""
        offset = next(self._offsets)
        return self.projection.fold(Entry(replace(event, id=str(offset)), None, event.time), offset)

    def next_command(self) -> ArmCommand | None:
        if not (running := self.state.tasks.robots["robot"].running):
            return None
        skill = running.skill
        return ArmCommand(running.instruction.task, skill.goal, skill.steps, skill.repair)

    def believes(self, fact: Fact) -> bool:
        return self.state.entities.is_true(fact)

    def satisfied(self, task: str, goal: str) -> bool:
        return self.state.tasks[task].goals[goal].status == "satisfied"

    def repairing(self) -> set[str]:
        robot = self.state.tasks.robots["robot"]
        skills = [*self.state.tasks[robot.task].queue, *([robot.running.skill] if robot.running else [])]
        return {skill.goal for skill in skills if skill.repair}


class BaselineStrategy:
    """The base of the baselines, which work through the goals in order.

    They have Waylog's limits on waiting and attempts.
    """

    def __init__(self) -> None:
        self._facts = ExplicitInvalidation()
        self._task, self._now, self._waits_until = "", 0.0, 0.0
        self._goals: dict[str, Fact] = {}
        self._done: set[str] = set()
        self._withdrawn: set[str] = set()
        self._attempts: dict[str, int] = {}
        self._last_goal = ""

    def feed(self, event: InputEvent) -> None:
        self._now = event.time
        if isinstance(event, StartTask):
            self._task, self._goals, self._attempts = event.task, {}, {}
            self._done, self._withdrawn = set(), set()
        if isinstance(event, StartTask | ChangeGoals):
            self._goals.update({goal.goal: goal.fact for goal in event.goals})
            self._done -= {goal.goal for goal in event.goals}
        elif isinstance(event, SkillReported) and event.task == self._task:
            self._last_goal = event.goal
            settings = self._facts.projection.settings
            wait = settings.task_settle + settings.gate_dwell
            self._waits_until = event.time + wait * (event.status == "finished")
        self._update_goals(event)

    def next_command(self) -> ArmCommand | None:
        """Return a command for the first unmet goal with attempts left, once the last has settled."""
        if self._last_goal not in self._done and self._now < self._waits_until:
            return None
        attempts = self._facts.projection.settings.task_attempts
        for goal, (predicate, entity, target) in self._goals.items():
            if goal not in self._done and self._attempts.get(goal, 0) < attempts:
                self._attempts[goal] = self._attempts.get(goal, 0) + 1
                reached = (fact for name, fact in self._goals.items() if name in self._done)
                holder_of = {fact[1]: fact[2] for fact in reached if fact[0] != "at"}
                moved = holder_of.get(entity, entity) if predicate == "at" else entity
                return ArmCommand(self._task, goal, [(predicate, moved, target)], goal in self._withdrawn)
        return None

    def believes(self, fact: Fact) -> bool:
        return self._facts.believes(fact)

    def satisfied(self, task: str, goal: str) -> bool:
        return goal in self._done

    def repairing(self) -> set[str]:
        return self._withdrawn - self._done

    def _update_goals(self, event: InputEvent) -> None:
        """Fold an event into the facts, and mark the goals that they bear out as done."""
        self._facts.feed(event)
        for goal, fact in self._goals.items():
            if self.believes(fact):
                self._done.add(goal)
                self._attempts[goal] = 0


class DirectUpdate(BaselineStrategy):
    """A baseline in which a change updates only the fact, so a goal that was reached stays reached."""


class RecomputeOnDemand(BaselineStrategy):
    """A baseline that checks its finished goals against the facts only when the arm is idle."""

    def next_command(self) -> ArmCommand | None:
        withdrawn = {goal for goal in self._done if not self.believes(self._goals[goal])}
        self._done -= withdrawn
        self._withdrawn |= withdrawn
        return super().next_command()


class NoMemory(BaselineStrategy):
    """A baseline that keeps no facts, and counts a goal as reached when the executor says so."""

    def believes(self, fact: Fact) -> bool:
        return False

    def _update_goals(self, event: InputEvent) -> None:
        if isinstance(event, SkillReported) and (event.task, event.status) == (self._task, "finished"):
            self._done.add(event.goal)


STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "explicit invalidation": ExplicitInvalidation,
    "recompute on demand": RecomputeOnDemand,
    "direct update": DirectUpdate,
    "no memory": NoMemory,
}
