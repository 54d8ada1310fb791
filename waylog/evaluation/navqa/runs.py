"""Each drive goes into a scope of its own in a temporary home, and is asked its questions in every way."""

import logging
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from waylog.api.memory import Memory
from waylog.evaluation.navqa.dataset import NavqaDrive, NavqaQuestion, load_drives
from waylog.evaluation.navqa.scoring import Grade, grade_answer, summary
from waylog.models.endpoint import open_endpoint
from waylog.queries.agent.conversation import AgentGaveNoAnswer

logger = logging.getLogger(__name__)


class RunConfig(NamedTuple):
    captions: str
    agent: bool
    span: str
    """The whole "drive", or each question's "window"."""
    memory: str


def evaluate(
    folder: Path, modes: Sequence[str], spans: Sequence[str], agent: bool, model: str | None
) -> dict[str, Any]:
    """`total`, `correct` and `wrong` are the first run's. `wrong` leaves out what was not answered."""
    found = load_drives(folder)
    if agent:
        open_endpoint().close()  # A missing setting is reported before the drives are read, not after.
    marks: defaultdict[RunConfig, list[Grade]] = defaultdict(list)
    for drive in found:
        for size, path in drive.captions.items():
            logger.info("Sequence %s, with Florence-2-%s's words.", drive.sequence, size)
            with (
                tempfile.TemporaryDirectory() as home,
                Memory(home, scope="navqa", kafka="", milvus="") as memory,
            ):
                memory.ingest(path)
                for run in map(RunConfig._make, product([size], dict.fromkeys([False, agent]), spans, modes)):
                    marks[run] += [_ask_and_grade(memory, drive, case, run, model) for case in drive.cases]

    first = next(iter(marks.values()))
    return {
        "total": len(first),
        "correct": sum(each.correct for each in first),
        "wrong": sum(each.answered and not each.correct for each in first),
        "runs": [
            {**run._asdict(), **summary(some), "sequences": _by_sequence(some)} for run, some in marks.items()
        ],
    }


def _ask_and_grade(
    memory: Memory, drive: NavqaDrive, case: NavqaQuestion, run: RunConfig, model: str | None
) -> Grade:
    """Over the whole drive, a question is told nothing of its window, not even when it was asked."""
    frames, options = drive.frames, dict[str, Any](memory=run.memory)
    if run.span == "window":
        options |= {"since": case.window.start_time, "now": case.window.end_time}
        frames = [frame for frame in frames if case.window.start_time <= frame.time <= case.window.end_time]
    if run.agent:
        options |= {"agent": True, "model": model}
    start = time.perf_counter()
    try:
        answer = memory.ask(case.question, **options)
    except AgentGaveNoAnswer:
        answer = None
    return grade_answer(drive.sequence, case, answer, frames, time.perf_counter() - start)


def _by_sequence(marks: Sequence[Grade]) -> dict[str, dict[str, Any]]:
    names = dict.fromkeys(each.sequence for each in marks)
    return {name: summary([each for each in marks if each.sequence == name]) for name in names}
