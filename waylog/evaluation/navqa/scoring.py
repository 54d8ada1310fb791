"""Marks for one answer, and their sums by type of question."""

import math
import re
import statistics
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from waylog.evaluation.navqa.dataset import DrivePose, NavqaQuestion
from waylog.queries.questions.answer import Answer

TOLERANCE = {"position": 25.0, "time": 180.0}
"""In metres and in seconds."""
SCORED_TYPES = ("position", "time", "binary")
"""Durations and free text would need a judge. They count in every total, and are never correct."""


class Grade(NamedTuple):
    sequence: str
    type: str
    seconds: float
    fallback: bool = False
    answered: bool = False
    correct: bool = False
    among_five: bool = False
    error: float | None = None
    chance: float | None = None
    failed: bool = False
    """The model gave no answer at all."""


def grade_answer(
    sequence: str, case: NavqaQuestion, answer: Answer | None, frames: Sequence[DrivePose], seconds: float
) -> Grade:
    """`frames` are those that the answer could draw on."""
    blank = Grade(sequence, case.type, seconds, bool(answer and answer.fallback), failed=answer is None)
    if case.type == "binary":
        yes = answer is not None and answer.found and not re.match(r"no\b", answer.text, re.IGNORECASE)
        return blank._replace(
            answered=answer is not None, correct=answer is not None and yes == case.yes, chance=0.5
        )
    if case.type not in TOLERANCE:
        return blank

    def error(position: Sequence[float], time: float) -> float:
        if case.type == "time":
            return math.inf if case.time is None else abs(time - case.time)
        return math.inf if case.position is None else math.dist(position, case.position)

    tolerance = TOLERANCE[case.type]
    errors = [error(each.position, each.time) for each in answer.candidates] if answer else []
    return blank._replace(
        answered=bool(errors),
        correct=bool(errors) and errors[0] <= tolerance,
        among_five=any(each <= tolerance for each in errors),
        error=errors[0] if errors and math.isfinite(errors[0]) else None,
        chance=_mean(error(each.position, each.time) <= tolerance for each in frames) or 0.0,
    )


def summary(marks: Sequence[Grade]) -> dict[str, Any]:
    types = dict.fromkeys([*SCORED_TYPES, *sorted(each.type for each in marks)])
    return {
        "total": len(marks),
        "correct": sum(each.correct for each in marks),
        "unanswerable": sum(each.type not in SCORED_TYPES for each in marks),
        "failed": sum(each.failed for each in marks),
        "median_seconds": statistics.median(each.seconds for each in marks),
        "fallback": statistics.fmean(each.fallback for each in marks),
        "types": {type: _of_type([each for each in marks if each.type == type]) for type in types},
    }


def _of_type(marks: Sequence[Grade]) -> dict[str, Any]:
    return {
        "total": len(marks),
        "answered": sum(each.answered for each in marks),
        "correct": sum(each.correct for each in marks),
        "among_five": sum(each.among_five or each.correct for each in marks),
        "mean_error": _mean(each.error for each in marks),
        "chance": _mean(each.chance for each in marks),
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None
