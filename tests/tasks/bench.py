"""The fold of task state in memory, told a story in short phrases."""

from tests.support import relation, report, task
from waylog.evaluation.strategies import ExplicitInvalidation
from waylog.projections.views import ScopeView
from waylog.queries.tasks import task_overview
from waylog.schemas.json_events import parse_event
from waylog.schemas.records import Reject
from waylog.schemas.task_records import InstructionIssued, RepairQueued


class Bench:
    def __init__(self, *goals):
        self.fold, self.time, self.outputs = ExplicitInvalidation(), 0, []
        if goals:
            self.send(task(*goals))

    def send(self, *events):
        for event in events:
            self.outputs += self.fold.feed(parse_event(event))
        return self

    def see(self, *facts, at=None):
        """Two frames that each show all of the facts. `held` comes once, from the gripper."""
        self.time += 1
        start = self.time if at is None else at
        for time in (start, start + 0.5):
            for phrase in facts:
                fact, value = phrase.removeprefix("not "), not phrase.startswith("not ")
                if not fact.startswith("held"):
                    self.send(relation(time, fact, value, observation=f"f{time}"))
                elif time == start:
                    self.send(relation(time, fact, value, "gripper"))
        return self

    def then(self, *phrases):
        """Each is a fact to see, a report on the active skill, or "wait"."""
        for phrase in phrases:
            if phrase in ("started", "finished", "failed"):
                instruction = self.fold.state.tasks.robots["robot"].running.instruction
                self.time += 1
                self.send(report(self.time, instruction.goal, phrase, instruction.task))
            elif phrase == "wait":
                self.time += 6
                self.send({"type": "tick", "time": self.time})
            else:
                self.see(phrase)
        return self

    def command(self, type, **fields):
        return self.send({"type": type, "time": 0, "task": "tidy", **fields})

    def task(self, name="tidy"):
        return next(
            each for each in task_overview(ScopeView(self.fold.projection)).tasks if each.task == name
        )

    @property
    def goals(self):
        return [goal.status for goal in self.task().goals]

    @property
    def plan(self):
        """The active goal, then the queue, with a star on each repair."""
        skills = [self.task().active, *self.task().queue]
        return [skill and skill.goal + "*" * skill.repair for skill in skills]

    @property
    def facts(self):
        return {
            "not " * (not f.value) + " ".join(f.fact): f.status
            for f in task_overview(ScopeView(self.fold.projection)).facts
        }

    @property
    def active(self):
        return {fact for fact, status in self.facts.items() if status == "active"}

    @property
    def candidates(self):
        return [each.reason for each in task_overview(ScopeView(self.fold.projection)).candidates]

    @property
    def instructions(self):
        return [output for output in self.outputs if isinstance(output, InstructionIssued)]

    @property
    def texts(self):
        return [instruction.text for instruction in self.instructions]

    @property
    def repairs(self):
        return [output.goal for output in self.outputs if isinstance(output, RepairQueued)]

    @property
    def reasons(self):
        return [output.reason for output in self.outputs if isinstance(output, Reject)]
