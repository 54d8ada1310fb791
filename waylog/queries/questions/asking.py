"""From a question in plain English to its answer: parse it, run its plan, and say what was read."""

import math
import re
from collections.abc import Callable
from datetime import tzinfo
from typing import Literal

from msgspec.structs import replace

from waylog.queries.questions.answer import Answer
from waylog.queries.questions.executor import MOMENT_SECONDS, execute
from waylog.queries.questions.normalise import normalise
from waylog.queries.questions.parser import parse_question
from waylog.queries.questions.plan import NotUnderstood, Plan
from waylog.queries.questions.things import Setting
from waylog.queries.questions.vocabulary import Vocabulary
from waylog.schemas.times import to_iso

YES_OR_NO = re.compile(r"(?:is|are|was|were|do|does|did|has|have|if|whether) ")


def answer_question(
    question: str, setting: Setting, zone: tzinfo | None, is_word: Callable[[str], bool], *, explain: bool
) -> Answer:
    """Answer a question. Its days and clock times are in `zone`, or without one in the machine's."""
    try:
        reading = parse_question(question, Vocabulary(setting.view, is_word), setting.now, zone)
    except NotUnderstood as trouble:
        verdict: Literal["unknown"] | None = "unknown" if YES_OR_NO.match(normalise(question)) else None
        return Answer(False, str(trouble), understood=False, verdict=verdict)
    answer = execute(reading.plan, setting)
    if reading.is_ago and reading.plan.tense == "seen" and reading.plan.since and not answer.found:
        # "Ten minutes ago" is a round figure.
        answer = execute(reading.plan, setting, max(MOMENT_SECONDS, (setting.now - reading.plan.since) / 2))
    if reading.is_bare and not answer.exact:
        answer = Answer(False, f"Not seen. {NotUnderstood(question, 'Ask in English.')}", understood=False)
    answer = _with_expiry_note(answer, reading.plan, setting)
    if reading.is_bounded and answer.understood:
        answer = _with_period_note(answer, reading.plan)
    if reading.corrections:
        read = ", ".join(f'"{typo}" as "{word}"' for typo, word in reading.corrections.items())
        answer = replace(
            answer, text=f"{answer.text} (I read {read}.)", exact=answer.exact and not reading.is_guess
        )
    return replace(answer, plan=reading.plan) if explain else answer


def _with_period_note(answer: Answer, plan: Plan) -> Answer:
    """Return the answer with the period that it is about."""
    edges = {"from": plan.since, "up to": plan.until}
    period = " ".join(f"{word} {to_iso(time)}" for word, time in edges.items() if time is not None)
    return replace(answer, text=f"{answer.text} (I read the time as {period}.)")


def _with_expiry_note(answer: Answer, plan: Plan, setting: Setting) -> Answer:
    """Return the answer as unsure, if it is about a time whose routine sightings have expired."""
    if (expired := setting.view.retention.old_until("sightings")) is None:
        return answer
    edges = plan.since, plan.until, setting.bounds.since, setting.bounds.until
    times = [time for time in edges if time is not None and math.isfinite(time)]
    if not (min(times) <= expired if times else plan.output in ("visits", "duration")):
        return answer
    text = f"{answer.text} (Routine sightings up to {to_iso(expired)} have expired, so there may be more.)"
    return replace(
        answer, text=text, exact=False, verdict="unknown" if answer.verdict == "no" else answer.verdict
    )
