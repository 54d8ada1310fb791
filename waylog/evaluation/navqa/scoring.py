"""Grades answers to NaVQA's questions, and totals the grades by type of question."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from waylog.evaluation.navqa.dataset import DrivePose, NavqaQuestion
from waylog.queries.questions.answer import Answer

TOLERANCE = {"position": 25.0, "time": 180.0, "duration": 180.0}
"""In metres and in seconds."""
SCORED_TYPES = ("position", "time", "binary", "duration")
"""Free text would need a judge. It counts in every total, and is never correct."""


class Grade(NamedTuple):
    """How well one NaVQA question was answered, and how long that took."""

    sequence: str
    type: str
    seconds: float
    fallback: bool = False
    answered: bool = False
    correct: bool = False
    among_five: bool = False
    """Whether any of the answer's candidates is within the tolerance."""
    error: float | None = None
    """How far off the first candidate is, in metres or seconds."""
    chance: float | None = None
    """The probability that a random guess is correct."""
    failed: bool = False
    """The model gave no answer at all."""


def grade_answer(
    sequence: str, case: NavqaQuestion, answer: Answer | None, poses: Sequence[DrivePose], seconds: float
) -> Grade:
    """Grade an answer against a question's truth. `poses` are those that it could draw on.

    A verdict of "unknown" is not an answer, and so is never correct.
    """
    blank = Grade(sequence, case.type, seconds, bool(answer and answer.fallback), failed=answer is None)
    if case.type == "binary":
        verdict, truth = answer.verdict if answer else None, "yes" if case.yes else "no"
        return blank._replace(answered=verdict in ("yes", "no"), correct=verdict == truth, chance=0.5)
    if case.type == "duration" and answer and answer.duration is not None and case.duration is not None:
        off = abs(answer.duration - case.duration)
        return blank._replace(answered=True, correct=off <= TOLERANCE["duration"], error=off)
    if case.type not in ("position", "time"):
        return blank

    def error(position: Sequence[float], time: float) -> float:
        if case.type == "time":
            return math.inf if case.time is None else abs(time - case.time)
        return math.inf if case.position is None else math.dist(position, case.position)

    tolerance = TOLERANCE[case.type]
    errors = [error(found.position, found.time) for found in answer.candidates] if answer else []
    return blank._replace(
        answered=bool(errors),
        correct=bool(errors) and errors[0] <= tolerance,
        among_five=any(distance <= tolerance for distance in errors),
        error=errors[0] if errors and math.isfinite(errors[0]) else None,
        chance=_mean(error(pose.position, pose.time) <= tolerance for pose in poses) or 0.0,
    )


def summary(grades: Sequence[Grade], baseline: Sequence[Grade]) -> dict[str, Any]:
    """Return the totals of some grades, in all and for each type of question, beside the baseline's."""
    types = dict.fromkeys([*SCORED_TYPES, *sorted(grade.type for grade in grades)])
    return {
        "total": len(grades),
        "correct": sum(grade.correct for grade in grades),
        "unanswerable": sum(grade.type not in SCORED_TYPES for grade in grades),
        "failed": sum(grade.failed for grade in grades),
        "median_seconds": statistics.median(grade.seconds for grade in grades),
        "fallback": statistics.fmean(grade.fallback for grade in grades),
        "types": {kind: _type_summary([grade for grade in grades if grade.type == kind]) for kind in types},
        "baseline": {
            kind: _baseline_summary([one for one in baseline if one.type == kind]) for kind in SCORED_TYPES
        },
    }


def _type_summary(grades: Sequence[Grade]) -> dict[str, Any]:
    """Return the totals of the grades of one type of question."""
    return {
        "total": len(grades),
        "answered": sum(grade.answered for grade in grades),
        "correct": sum(grade.correct for grade in grades),
        "among_five": sum(grade.among_five or grade.correct for grade in grades),
        "mean_error": _mean(grade.error for grade in grades),
        "chance": _mean(grade.chance for grade in grades),
    }


def _baseline_summary(grades: Sequence[Grade]) -> dict[str, Any]:
    """Return the baseline's totals for one type of question."""
    return {
        "correct": sum(grade.correct for grade in grades),
        "mean_error": _mean(grade.error for grade in grades),
    }


def _mean(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are not None, or None if there are none."""
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None
