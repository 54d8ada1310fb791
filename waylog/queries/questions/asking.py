"""From a question in plain English to its answer: parse it, run its plan, and say what was read."""

import re
from collections.abc import Callable
from datetime import tzinfo
from typing import Literal

from msgspec.structs import replace

from waylog.queries.questions.answer import Answer
from waylog.queries.questions.executor import MOMENT_SECONDS, execute
from waylog.queries.questions.normalise import normalise
from waylog.queries.questions.parser import parse_question
from waylog.queries.questions.plan import NotUnderstood
from waylog.queries.questions.things import Setting
from waylog.queries.questions.vocabulary import Vocabulary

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
    if reading.corrections:
        read = ", ".join(f'"{typo}" as "{word}"' for typo, word in reading.corrections.items())
        answer = replace(
            answer, text=f"{answer.text} (I read {read}.)", exact=answer.exact and not reading.is_guess
        )
    return replace(answer, plan=reading.plan) if explain else answer
