"""Sequence recall: each cue that is shown while a task watches becomes its next goal."""

from collections.abc import Iterable, Sequence

from waylog.projections.outputs import UnknownName
from waylog.projections.tasks.entities import EntityTable, Evidence
from waylog.projections.tasks.feasibility import check_goals, find_contradiction
from waylog.projections.tasks.tasks import Goal, Task
from waylog.schemas.fields import MAX_GOALS
from waylog.schemas.task_events import WILDCARD, Fact, Recall, Wanted
from waylog.schemas.task_records import FactState


def check_recall(entities: EntityTable, recall: Recall, declared: set[str]) -> None:
    """Refuse a recall task whose patterns are not valid facts, or which names an unknown entity."""
    for pattern in filter(None, (recall.cue, recall.goal)):
        blanks = ("*1", "*2")
        check_goals(entities, [Wanted("recall", _fill_pattern(pattern, blanks))], declared | set(blanks))
    named = (name for pair in recall.means for name in pair)
    if unknown := [name for name in named if name not in declared and name not in entities]:
        raise UnknownName(f"unknown entity {unknown[0]!r} in `means`; list it in the task's `entities`")


def is_cue(evidence: Evidence, changes: Iterable[tuple[FactState | None, FactState]]) -> bool:
    """Return whether the evidence has just made its fact true, and so counts as a cue that was shown.

    What a camera sees from the start was not shown, so vision must also have ended a belief to the contrary.
    """
    own = [(before, after) for before, after in changes if after.fact[1] == evidence.fact[1]]
    began = any(
        (after.fact, after.value, after.observed) == (evidence.fact, True, True)
        and not (before and before.observed)
        for before, after in own
    )
    return began and (evidence.source != "vision" or any(after.status != "active" for _, after in own))


def goal_for_cue(entities: EntityTable, task: Task, cue: Fact) -> Fact | None:
    """Return the fact that a cue asks a watching task to reach, or None if it adds no valid goal."""
    recall = task.recall
    if not recall or task.status != "watching" or len(cue) != len(recall.cue) or len(task.goals) == MAX_GOALS:
        return None
    pairs = list(zip(recall.cue, cue, strict=True))
    if any(wanted not in (WILDCARD, word) for wanted, word in pairs):
        return None
    means = dict(recall.means)
    matched = [means.get(word, word) for wanted, word in pairs if wanted == WILDCARD]
    fact = _fill_pattern(recall.goal or recall.cue, matched)
    is_known = any(goal.fact == fact and not goal.cancelled for goal in task.goals.values())
    return None if is_known or fact[1:2] == fact[2:] or find_contradiction(entities, [fact]) else fact


def add_goal(entities: EntityTable, task: Task, fact: Fact) -> None:
    """Add a cue's goal to a task, and cancel the earlier goals that it contradicts."""
    kept = [fact]
    for goal in reversed(task.goals.values()):
        if not goal.cancelled:
            goal.cancelled = find_contradiction(entities, [*kept, goal.fact]) is not None
            kept += [] if goal.cancelled else [goal.fact]
    name = next(name for n in range(1, MAX_GOALS + 1) if (name := f"cue{n}") not in task.goals)
    task.goals[name] = Goal(name, fact, None)


def _fill_pattern(pattern: Sequence[str], words: Sequence[str]) -> Fact:
    """Return the pattern with its wildcards replaced by the words, in order."""
    remaining = iter(words)
    return tuple(next(remaining) if word == WILDCARD else word for word in pattern)
