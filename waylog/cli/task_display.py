"""Task state as text for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from waylog.cli.display import escape_unprintable, format_table
from waylog.projections.views import UnacceptedFact
from waylog.queries.tasks import FactExplanation, FactSupport, TaskOverview, TaskSummary
from waylog.schemas.task_events import Fact, format_fact
from waylog.schemas.task_records import Predicate, SkillState
from waylog.schemas.times import to_iso

DRAFT_OPTIONS = ("priority", "deadline", "schedule", "repair_window", "zone")


def format_overview(overview: TaskOverview) -> str:
    """Format the tasks, the facts, the bindings, and the observations that were not accepted."""
    facts = [
        (format_fact(state.fact, state.value), state.status, "derived" if state.derived else "")
        for state in overview.facts
    ]
    bindings = [(row.entity, row.object, "" if row.unique else "one of many") for row in overview.bindings]
    parts = [
        *map(_format_task, overview.tasks),
        format_table(facts, ("fact", "status", "")) if facts else "",
        format_table(bindings, ("entity", "bound to", "")) if bindings else "",
        _format_candidates(overview.candidates),
    ]
    return "\n\n".join(filter(None, parts)) or "No tasks. `waylog task start FILE` starts one."


def format_explanation(explanation: FactExplanation) -> str:
    """Format a fact's tree of supports, and the observations of it that were not accepted."""
    lines = (line for support in explanation.supports for line in _support_lines(support))
    parts = "\n".join(map(escape_unprintable, lines)), _format_candidates(explanation.candidates)
    return "\n\n".join(filter(None, parts)) or "There is no evidence either way."


def format_predicates(predicates: Sequence[Predicate]) -> str:
    rows = [(row.name, row.kind, row.instruction, row.opposite or "") for row in predicates]
    return format_table(rows, ("name", "kind", "instruction", "opposite"))


def format_draft(task: Mapping[str, Any]) -> str:
    """Format the goals of a drafted `task` event, and under them its things, its priority and its times."""
    goals = [
        (
            goal["goal"],
            _format_goal(goal["fact"], goal.get("value", True), goal.get("once", False)),
            ", ".join(goal.get("after", ())),
        )
        for goal in task["goals"]
    ]
    columns = 3 if any(after for *_, after in goals) else 2
    tables = [format_table([row[:columns] for row in goals], ("goal", "fact", "after")[:columns])]
    options = [(thing["name"], _format_description(thing)) for thing in task.get("things", ())]
    options += [(name, str(task[name])) for name in DRAFT_OPTIONS if name in task]
    return "\n\n".join([*tables, format_table(options)] if options else tables)


def _format_description(thing: Mapping[str, Any]) -> str:
    return f"any {thing.get('count', 'one')}" + (f" from {thing['in']}" if "in" in thing else "")


def _format_task(task: TaskSummary) -> str:
    """Format a task's title, with its goals, skills and tracks under it."""
    title = f"Task {task.task} of {task.robot}: {task.status}, {'live' if task.live else 'not live'}"
    title += "" if task.priority is None else f", priority {task.priority}"
    title += "" if task.deadline is None else f", due {to_iso(task.deadline)}"
    title += ", late" if task.late else ""
    goals = [
        (
            goal.goal,
            _format_goal(goal.fact, goal.value, goal.once),
            goal.status,
            "cancelled" if goal.cancelled else goal.reason or "",
        )
        for goal in task.goals
    ]
    skills = [_skill_row("active", task.active)] if task.active else []
    skills += [_skill_row("queued", skill) for skill in task.queue]
    tracks = [
        (camera, track.name, track.state, track.reason or track.place or "")
        for camera in task.tracks
        for track in task.tracks[camera]
    ]
    unfound = [("not in the map", ", ".join(task.unfound))] if task.unfound else []
    tables = (format_table(rows) for rows in (goals, skills, tracks, unfound) if rows)
    body = "\n".join(tables).replace("\n", "\n  ")
    return f"{escape_unprintable(title + (f' ({task.reason})' if task.reason else ''))}\n  {body}"


def _format_goal(fact: Fact, value: bool, once: bool) -> str:
    return format_fact(fact, value) + (" once" if once else "")


def _skill_row(state: str, skill: SkillState) -> tuple[str, str, str]:
    return f"{state} repair" if skill.repair else state, skill.goal, skill.instruction


def _support_lines(support: FactSupport) -> list[str]:
    """Return a support's line, indented by its depth, and a line for each observation behind it."""
    indent = "  " * support.depth
    line = f"{indent}{format_fact(support.fact, support.value)}: {support.status}"
    if support.confidence is not None:
        line += f"{', derived' if support.derived else ''}, confidence {support.confidence:g}"
    if not (evidence := support.evidence):
        return [line]
    times = (evidence.since, evidence.time)[-len(evidence.offsets) :]
    observations = zip(evidence.observations, times, evidence.offsets, strict=True)
    prefix = f"{indent}  {evidence.source}"
    return [line, *(f"{prefix} {id} at {time}, ledger offset {offset}" for id, time, offset in observations)]


def _format_candidates(candidates: Sequence[UnacceptedFact]) -> str:
    rows = [(format_fact(row.fact, row.value), row.time, row.reason) for row in candidates]
    return format_table(rows, ("not accepted", "time", "reason")) if rows else ""
