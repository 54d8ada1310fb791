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
    task: str
    goal: str
    steps: Sequence[Fact]
    repair: bool


class Strategy(Protocol):
    def feed(self, event: InputEvent) -> object: ...

    def order(self) -> ArmCommand | None:
        """What the idle arm is to do."""

    def believes(self, fact: Fact) -> bool: ...

    def satisfied(self, task: str, goal: str) -> bool: ...

    def repairing(self) -> set[str]:
        """The goals with a repair, queued or active."""


class ExplicitInvalidation:
    """Waylog's own fold, in memory."""

    def __init__(self) -> None:
        self.projection, self._offsets = Projection(TableStore(), "tabletop"), count()
        self.state = self.projection.tasks

    def feed(self, event: InputEvent) -> list[Output]:
        offset = next(self._offsets)
        return self.projection.fold(Entry(replace(event, id=str(offset)), None, event.time), offset)

    def order(self) -> ArmCommand | None:
        if not (running := self.state.tasks.robots["robot"].running):
            return None
        return ArmCommand(
            running.instruction.task, running.skill.goal, running.skill.steps, running.skill.repair
        )

    def believes(self, fact: Fact) -> bool:
        return self.state.things.is_true(fact)

    def satisfied(self, task: str, goal: str) -> bool:
        return self.state.tasks[task].goals[goal].status == "satisfied"

    def repairing(self) -> set[str]:
        robot = self.state.tasks.robots["robot"]
        skills = [*self.state.tasks[robot.task].queue, *([robot.running.skill] if robot.running else [])]
        return {skill.goal for skill in skills if skill.repair}


class BaselineStrategy:
    """Works through the goals in order, with the product's limits on waiting and attempts."""

    def __init__(self) -> None:
        self._facts = ExplicitInvalidation()
        self._settings = self._facts.projection.settings
        self._task, self._now, self._waits_until = "", 0.0, 0.0
        self._goals: dict[str, Fact] = {}
        self._done: set[str] = set()
        self._lost: set[str] = set()
        self._attempts: dict[str, int] = {}
        self._last = ""

    def feed(self, event: InputEvent) -> None:
        self._now = event.time
        if isinstance(event, StartTask):
            self._task, self._goals, self._done, self._lost, self._attempts = event.task, {}, set(), set(), {}
        if isinstance(event, StartTask | ChangeGoals):
            self._goals.update({goal.goal: goal.fact for goal in event.goals})
            self._done -= {goal.goal for goal in event.goals}
        elif isinstance(event, SkillReported) and event.task == self._task:
            self._last = event.goal
            self._waits_until = event.time + self._settings.task_settle * (event.status == "finished")
        self._note(event)

    def order(self) -> ArmCommand | None:
        if self._last not in self._done and self._now < self._waits_until:
            return None
        for goal, (predicate, thing, target) in self._goals.items():
            if goal not in self._done and self._attempts.get(goal, 0) < self._settings.task_attempts:
                self._attempts[goal] = self._attempts.get(goal, 0) + 1
                ties = {f[1]: f[2] for name, f in self._goals.items() if name in self._done and f[0] != "at"}
                moved = ties.get(thing, thing) if predicate == "at" else thing
                return ArmCommand(self._task, goal, [(predicate, moved, target)], goal in self._lost)
        return None

    def believes(self, fact: Fact) -> bool:
        return self._facts.believes(fact)

    def satisfied(self, task: str, goal: str) -> bool:
        return goal in self._done

    def repairing(self) -> set[str]:
        return self._lost - self._done

    def _note(self, event: InputEvent) -> None:
        self._facts.feed(event)
        for goal, fact in self._goals.items():
            if self.believes(fact):
                self._done.add(goal)
                self._attempts[goal] = 0


class DirectUpdate(BaselineStrategy):
    """A change updates the relation and nothing else, so a goal that was reached stays reached."""


class RecomputeOnDemand(BaselineStrategy):
    """Checks the finished goals against the facts whenever the arm is idle, and not in between."""

    def order(self) -> ArmCommand | None:
        lost = {goal for goal in self._done if not self.believes(self._goals[goal])}
        self._done -= lost
        self._lost |= lost
        return super().order()


class NoMemory(BaselineStrategy):
    """Takes the executor's word."""

    def believes(self, fact: Fact) -> bool:
        return False

    def _note(self, event: InputEvent) -> None:
        if isinstance(event, SkillReported) and (event.task, event.status) == (self._task, "finished"):
            self._done.add(event.goal)


STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "explicit invalidation": ExplicitInvalidation,
    "recompute on demand": RecomputeOnDemand,
    "direct update": DirectUpdate,
    "no memory": NoMemory,
}
