"""What has happened to each task and alert, numbered, so that any page of it costs the same to read.

The log has the same among all other outputs, where finding one task's would mean reading them all. Like
those records, these rows never expire, and go only with a purge.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from waylog.projections.store.tables import TableStore
from waylog.schemas.alerts import AlertChanged, AlertRuleChanged
from waylog.schemas.events import Event
from waylog.schemas.fields import Value
from waylog.schemas.records import Output
from waylog.schemas.task_events import SkillReported, format_fact
from waylog.schemas.task_records import GoalChanged, InstructionIssued, PlanChanged, RepairQueued

Series = Literal["starts", "task", "repairs", "alerts", "alert"]
"""`starts` and `alerts` are the whole scope's. The others are of one name. `repairs` is part of `task`."""
TOLD = (GoalChanged, PlanChanged, InstructionIssued, RepairQueued, AlertChanged, AlertRuleChanged)
ORDER = {"started": -1, "resumed": -1, "retried": -1, "instruction": 1, "done": 1, "scheduled": 1}
"""One record's outputs are in no order of cause and effect. These go before or after the rest."""


class Happening(Value, frozen=True):
    """One thing that has happened to a task or an alert."""

    offset: int
    """That of the ledger record by which it happened."""
    time: float
    topic: str
    """The topic of the record that tells of it."""
    what: str
    name: str
    """The task's or the alert's."""
    goal: str | None = None
    text: str | None = None
    attempt: int | None = None


class Chronicle:
    """The happenings of one scope. No fold reads them."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._rows = store.archive(scope, "chronicle", Happening)
        self._lengths = store.archive(scope, "chronicle lengths", int)

    def add(self, event: Event, outputs: Sequence[Output]) -> None:
        """Note what a ledger record has done to the tasks and the alerts."""
        if not (told := [output for output in outputs if isinstance(output, TOLD)]):
            return
        found = [happening for output in told for happening in happenings(output, event.time)]
        found.sort(key=lambda happening: ORDER.get(happening.what, 0))
        if isinstance(event, SkillReported) and event.stationary and any(_ends(event, each) for each in told):
            what, offset = f"skill {event.status}", told[0].offset
            found.insert(
                0, Happening(offset, event.time, "ledger", what, event.task, event.goal, event.reason)
            )
        for happening in found:
            for key in _series_of(happening):
                self._rows.put((*key, length := self.length(*key)), happening)
                self._lengths.put(key, length + 1)

    def length(self, series: Series, name: str) -> int:
        return self._lengths.get(*_key(series, name)) or 0

    def between(self, series: Series, name: str, start: int, stop: int) -> list[Happening]:
        """Return the happenings from the number `start` to before `stop`. The oldest has the number 0."""
        key = _key(series, name)
        return list(self._rows.scan((*key, start), (*key, stop - 1))) if start < stop else []


def happenings(output: Output, time: float) -> Iterator[Happening]:
    """Yield what an output tells of a task or an alert. `time` is that of the event that caused it."""
    of = partial(Happening, output.offset, time)
    if isinstance(output, InstructionIssued):
        yield of("instructions", "instruction", output.task, output.goal, output.text, output.attempt)
    elif isinstance(output, RepairQueued):
        yield of("repairs", "repair", output.task, output.goal, output.text)
    elif isinstance(output, GoalChanged) and (what := _goal_change(output)):
        goal = output.after
        text = format_fact(goal.fact, goal.value) + (f": {goal.reason}" if what == "failed" else "")
        yield of("mutations", f"goal {what}", goal.task, goal.goal, text)
    elif isinstance(output, PlanChanged):
        yield from (of("mutations", what, output.after.task) for what in _plan_changes(output))
    elif isinstance(output, AlertChanged):
        labels = ", ".join(dict.fromkeys(state.label for state in output.objects))
        yield Happening(
            output.offset, output.time, "alerts", f"alert {output.state}", output.name, text=labels
        )
    elif isinstance(output, AlertRuleChanged) and (rule := output.after or output.before):
        yield of("mutations", "alert set" if output.after else "alert forgotten", rule.name)


def _goal_change(change: GoalChanged) -> str | None:
    """Return the word for a change of a goal, or None if it is only new or waits for something else."""
    before, after = change.before, change.after
    if before is None:
        return None if after.status == "pending" else after.status
    if before.cancelled != after.cancelled:
        return "cancelled" if after.cancelled else "pending"
    if before.status != after.status and after.status != "pending":
        return after.status
    if (before.fact, before.value) != (after.fact, after.value):
        return "changed"
    return None if before.status == after.status else "pending"


def _plan_changes(change: PlanChanged) -> Iterator[str]:
    """Yield the words for a change of a task itself. Most changes are only of its queue, and have none."""
    before, after, rules = change.before, change.after, change.rule.split(", ")
    if before is None:
        yield "started"
    elif before.status != after.status and after.status != "open":
        yield after.status
    elif "task.repeat" in rules:
        yield "repeated"
    elif before.status != after.status or "task.resume" in rules:
        yield "resumed"
    elif "task.retry" in rules:
        yield "retried"
    elif "task.displace" in rules:
        yield "displaced"
    if after.late and not (before and before.late):
        yield "late"


def _ends(report: SkillReported, output: Output) -> bool:
    """Return whether an output shows that a report ended its skill: by the plan, or by a new attempt."""
    if report.status in ("started", "unreachable"):
        return False
    if isinstance(output, PlanChanged) and output.before and (active := output.before.active):
        is_reported = (output.after.task, active.goal) == (report.task, report.goal)
        return is_reported and output.after.active != active
    return isinstance(output, InstructionIssued) and (output.task, output.goal) == (report.task, report.goal)


def _series_of(happening: Happening) -> list[tuple[Series, str]]:
    """Return the keys of the series that a happening is in."""
    if happening.what.startswith("alert"):
        return [_key("alerts", ""), _key("alert", happening.name)]
    wider: dict[str, list[Series]] = {"started": ["task", "starts"], "repair": ["task", "repairs"]}
    series: list[Series] = wider.get(happening.what, ["task"])
    return [_key(each, happening.name) for each in series]


def _key(series: Series, name: str) -> tuple[Series, str]:
    """Return the key of a series. The letter case of an alert's name does not matter."""
    return series, "" if series in ("starts", "alerts") else name.casefold() if series == "alert" else name
