"""An answer in words. Times are in UTC, so that it reads the same on every machine."""

import re
import textwrap

from waylog.queries.questions.answer import AnswerCandidate
from waylog.queries.questions.parser import Question
from waylog.queries.words import content_words
from waylog.schemas.times import format_duration, to_iso

MAX_QUOTE_LENGTH = 200
LEAD_BY_ORDER = {
    "best": "Seen",
    "first": "First seen",
    "last": "Last seen",
    "nearest": "The nearest was seen",
}


class AnswerFormatter:
    def __init__(self, question: Question, now: float, *, now_is_given: bool) -> None:
        self._question, self._now = question, now
        self._ago = "ago" if now_is_given else "before the newest record"

    def seen(self, best: AnswerCandidate, exact: bool, count: int | None, metres: float | None) -> str:
        kind, place, time = self._question.kind, _format_position(best, metres), self._time(best.time)
        details = f"{time}, {place}" if kind in ("when", "ago") else f"{place}, {time}"
        if not exact:
            lead = "Perhaps. No record says just that, but the closest match was seen"
        elif kind == "count":
            lead = f"I count {count}. {'It' if count == 1 and not best.missing else 'One'} was seen"
        elif kind == "visits":
            lead = f"{'Once' if count == 1 else f'{count} times'}. Best seen"
        else:
            # What has gone may not be "there", and a day that was left out may not be the day.
            is_yes = kind == "whether" and not (best.missing or self._question.ignored)
            lead = "Yes. " * is_yes + LEAD_BY_ORDER[self._question.order]
        return f"{lead} {details}{', and has since gone missing' * best.missing}: {self._quote(best.text)}"

    def recalled(self, only: AnswerCandidate) -> str:
        details = f"{_format_point(only)}, {self._time(only.time)}"
        if self._question.kind == "where":
            return f'"{only.text}" was at {details}.'
        return (
            f'Seen from {details}: "{textwrap.shorten(only.text, 2 * MAX_QUOTE_LENGTH, placeholder="...")}"'
        )

    def not_seen(self, near_miss: str | None) -> str:
        return f"Not seen. The most similar is {self._quote(near_miss)}" if near_miss else "Not seen."

    def no_landmark(self) -> str:
        return f'Not seen: "{self._question.landmark}", from which to measure.'

    def no_pose(self) -> str:
        return "No pose of the robot is known for that time."

    def needs_a_model(self) -> str:
        return "How long something lasted takes a language model to answer: add --agent."

    def caveat(self, may_be_short: bool) -> str:
        question, notes = self._question, []
        if question.ignored:
            notes.append(f'"{question.ignored}" needs a time zone and was left out')
        if may_be_short:
            notes.append("The history is long, and only some of the matches were read")
        return "".join(f" ({note}: use --since and --until.)" for note in notes)

    def _time(self, time: float) -> str:
        ago = f"{format_duration(self._now - time)} {self._ago}" if round(self._now - time) else "just now"
        return f"at {to_iso(time)}, {ago}"

    def _quote(self, text: str) -> str:
        """The sentence that has most of the question's words."""
        asked = set(content_words(self._question.subject).values())
        best = max(
            re.split(r"(?<=[.!?])\s+", text), key=lambda each: len(asked & {*content_words(each).values()})
        )
        return f'"{textwrap.shorten(best, MAX_QUOTE_LENGTH, placeholder="...")}"'


def _format_point(candidate: AnswerCandidate) -> str:
    x, y, _ = candidate.position
    return f"({x:z.1f}, {y:z.1f})"


def _format_position(candidate: AnswerCandidate, metres: float | None) -> str:
    """Unless it has a position of its own, a thing is only known to be in sight of where the robot stood."""
    place = f"{'from' if candidate.position_source == 'observer' else 'at'} {_format_point(candidate)}"
    return place if metres is None else f"{place}, {metres:.1f} m away"
