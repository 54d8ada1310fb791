"""Task state as text for people."""

from collections.abc import Sequence

from waylog.cli.display import escape_unprintable, format_table
from waylog.projections.views import UnacceptedFact
from waylog.queries.tasks import FactExplanation, Support, TaskOverview, TaskView
from waylog.schemas.task_events import Fact, format_fact
from waylog.schemas.task_records import Predicate, SkillState


def format_overview(overview: TaskOverview) -> str:
    facts = [
        (_format_signed_fact(f.fact, f.value), f.status, "derived" if f.derived else "")
        for f in overview.facts
    ]
    parts = [*map(_task, overview.tasks), facts and format_table(facts, ("fact", "status", ""))]
    bound = [(each.entity, each.object, "" if each.unique else "one of many") for each in overview.bindings]
    parts += [
        format_table(bound, ("entity", "bound to", "")) if bound else "",
        _candidates(overview.candidates),
    ]
    return "\n\n".join(part for part in parts if part) or "No tasks. `waylog task start FILE` starts one."


def format_explanation(why: FactExplanation) -> str:
    parts = ["\n".join(escape_unprintable(line) for support in why.supports for line in _support(support))]
    return (
        "\n\n".join(filter(None, [*parts, _candidates(why.candidates)])) or "There is no evidence either way."
    )


def format_predicates(predicates: Sequence[Predicate]) -> str:
    return format_table(
        [(each.name, each.kind, each.instruction) for each in predicates], ("name", "kind", "instruction")
    )


def _task(task: TaskView) -> str:
    title = f"Task {task.task} of {task.robot}: {task.status}, {'live' if task.live else 'not live'}"
    goals = [
        (goal.goal, format_fact(goal.fact), goal.status, "cancelled" if goal.cancelled else goal.reason or "")
        for goal in task.goals
    ]
    skills = [_skill("active", task.active)] if task.active else []
    skills += [_skill("queued", skill) for skill in task.queue]
    tracks = [
        (camera, each.name, each.state, each.reason or each.place or "")
        for camera in task.tracks
        for each in task.tracks[camera]
    ]
    body = "\n".join(filter(None, [format_table(goals), format_table(skills), format_table(tracks)])).replace(
        "\n", "\n  "
    )
    return f"{escape_unprintable(title + (f' ({task.reason})' if task.reason else ''))}\n  {body}"


def _skill(state: str, skill: SkillState) -> tuple[str, str, str]:
    return f"{state} repair" if skill.repair else state, skill.goal, skill.instruction


def _support(support: Support) -> list[str]:
    indent = "  " * support.depth
    line = f"{indent}{_format_signed_fact(support.fact, support.value)}: {support.status}"
    if support.confidence is not None:
        line += f"{', derived' if support.derived else ''}, confidence {support.confidence:g}"
    if not (seen := support.evidence):
        return [line]
    times = (seen.since, seen.time)[-len(seen.offsets) :]
    observations = zip(seen.observations, times, seen.offsets, strict=True)
    return [
        line,
        *(f"{indent}  {seen.source} {name} at {time}, ledger offset {n}" for name, time, n in observations),
    ]


def _candidates(candidates: Sequence[UnacceptedFact]) -> str:
    rows = [(_format_signed_fact(each.fact, each.value), each.time, each.reason) for each in candidates]
    return format_table(rows, ("not accepted", "time", "reason")) if rows else ""


def _format_signed_fact(fact: Fact, value: bool) -> str:
    return format_fact(fact) if value else f"not {format_fact(fact)}"
