"""Task state as text for people."""

from collections.abc import Sequence

from waylog.cli.display import plain, table
from waylog.projections.views import Candidate
from waylog.recall.tasks import Overview, Support, TaskView, Why
from waylog.schemas.task_events import Fact, spelled
from waylog.schemas.task_records import Predicate, SkillState


def overview(overview: Overview) -> str:
    facts = [(_signed(f.fact, f.value), f.status, "derived" if f.derived else "") for f in overview.facts]
    parts = [*map(_task, overview.tasks), facts and table(facts, ("fact", "status", ""))]
    bound = [(each.entity, each.object, "" if each.unique else "one of many") for each in overview.bindings]
    parts += [table(bound, ("entity", "bound to", "")) if bound else "", _candidates(overview.candidates)]
    return "\n\n".join(part for part in parts if part) or "No tasks. `waylog task start FILE` starts one."


def why(why: Why) -> str:
    parts = ["\n".join(plain(line) for support in why.supports for line in _support(support))]
    return (
        "\n\n".join(filter(None, [*parts, _candidates(why.candidates)])) or "There is no evidence either way."
    )


def predicates(predicates: Sequence[Predicate]) -> str:
    return table(
        [(each.name, each.kind, each.instruction) for each in predicates], ("name", "kind", "instruction")
    )


def _task(task: TaskView) -> str:
    title = f"Task {task.task} of {task.robot}: {task.status}, {'live' if task.live else 'not live'}"
    goals = [
        (goal.goal, spelled(goal.fact), goal.status, "cancelled" if goal.cancelled else goal.reason or "")
        for goal in task.goals
    ]
    skills = [_skill("active", task.active)] if task.active else []
    skills += [_skill("queued", skill) for skill in task.queue]
    tracks = [
        (camera, each.name, each.state, each.reason or each.place or "")
        for camera in task.tracks
        for each in task.tracks[camera]
    ]
    body = "\n".join(filter(None, [table(goals), table(skills), table(tracks)])).replace("\n", "\n  ")
    return f"{plain(title + (f' ({task.reason})' if task.reason else ''))}\n  {body}"


def _skill(state: str, skill: SkillState) -> tuple[str, str, str]:
    return f"{state} repair" if skill.repair else state, skill.goal, skill.instruction


def _support(support: Support) -> list[str]:
    indent = "  " * support.depth
    line = f"{indent}{_signed(support.fact, support.value)}: {support.status}"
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


def _candidates(candidates: Sequence[Candidate]) -> str:
    rows = [(_signed(each.fact, each.value), each.time, each.reason) for each in candidates]
    return table(rows, ("not accepted", "time", "reason")) if rows else ""


def _signed(fact: Fact, value: bool) -> str:
    return spelled(fact) if value else f"not {spelled(fact)}"
