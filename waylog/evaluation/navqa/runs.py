"""Runs NaVQA: ingests each drive into a temporary memory, and asks its questions in every configuration."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from waylog.api import arguments
from waylog.api.memory import Memory
from waylog.evaluation.navqa.baselines import Baseline
from waylog.evaluation.navqa.dataset import NavqaDrive, NavqaQuestion, load_drives
from waylog.evaluation.navqa.scoring import Grade, grade_answer, summary
from waylog.evaluation.scratch import evaluation_config, temporary_memory
from waylog.models.endpoint import open_endpoint
from waylog.queries.agent.conversation import AgentGaveNoAnswer

logger = logging.getLogger(__name__)


class RunConfig(NamedTuple):
    """One way of asking NaVQA's questions, which gets a score of its own."""

    captions: str
    """The size of the Florence-2 model that wrote them."""
    agent: bool
    span: str
    """The whole "drive", or each question's "window"."""
    memory: str
    """Which of the memories answers, as in `Memory.ask`."""


class Graded(NamedTuple):
    """The grades of Waylog's answer to one question, and of the baseline's."""

    waylog: Grade
    baseline: Grade


def evaluate(
    folder: Path, modes: Sequence[str], spans: Sequence[str], agent: bool, model: str | None
) -> dict[str, Any]:
    """Ask the questions of a NaVQA folder in every configuration, and return each one's scores.

    `total`, `correct` and `wrong` are the first run's. `wrong` leaves out what was not answered.
    """
    drives = load_drives(folder)
    if agent:
        # A missing setting is reported before the drives are read, not after.
        open_endpoint(endpoint=evaluation_config().endpoint).close()
    by_run: defaultdict[RunConfig, list[Graded]] = defaultdict(list)
    for drive in drives:
        for size, path in drive.captions.items():
            logger.info("Sequence %s, with Florence-2-%s's words.", drive.sequence, size)
            with temporary_memory("navqa") as memory:
                memory.ingest(path)
                baselines = {mode: Baseline(memory, arguments.memory_mode(mode)) for mode in modes}
                for run in map(RunConfig._make, product([size], dict.fromkeys([False, agent]), spans, modes)):
                    by_run[run] += [
                        _ask_and_grade(memory, baselines[run.memory], drive, case, run, model)
                        for case in drive.cases
                    ]

    first = [graded.waylog for graded in next(iter(by_run.values()))]
    return {
        "total": len(first),
        "correct": sum(grade.correct for grade in first),
        "wrong": sum(grade.answered and not grade.correct for grade in first),
        "runs": [{**run._asdict(), **_run_summary(grades)} for run, grades in by_run.items()],
    }


def _ask_and_grade(
    memory: Memory,
    baseline: Baseline,
    drive: NavqaDrive,
    case: NavqaQuestion,
    run: RunConfig,
    model: str | None,
) -> Graded:
    """Ask one question as the run's configuration says, and return its timed grade.

    Over the whole drive, a question is told nothing of its window, not even when it was asked.
    """
    poses, options = drive.poses, dict[str, Any](memory=run.memory)
    since, until = -math.inf, math.inf
    if run.span == "window":
        since, until = case.window.start_time, case.window.end_time
        options |= {"since": since, "now": until}
        poses = [pose for pose in poses if since <= pose.time <= until]
    if run.agent:
        options |= {"agent": True, "model": model}
    start = time.perf_counter()
    try:
        answer = memory.ask(case.question, **options)
    except AgentGaveNoAnswer:
        answer = None
    seconds = time.perf_counter() - start
    return Graded(
        grade_answer(drive.sequence, case, answer, poses, seconds),
        grade_answer(drive.sequence, case, baseline.answer(case.question, since, until), poses, 0.0),
    )


def _run_summary(grades: Sequence[Graded]) -> dict[str, Any]:
    """Return the scores of one run: in all, and for each sequence."""

    def scores(some: Sequence[Graded]) -> dict[str, Any]:
        return summary([graded.waylog for graded in some], [graded.baseline for graded in some])

    names = dict.fromkeys(graded.waylog.sequence for graded in grades)
    sequences = {name: scores([one for one in grades if one.waylog.sequence == name]) for name in names}
    return {**scores(grades), "sequences": sequences}
