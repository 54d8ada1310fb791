"""An answer in words. Times are in UTC, so that it reads the same on every machine."""

import re
import textwrap

from waylog.queries.questions.answer import AnswerCandidate
from waylog.queries.questions.parser import Question
from waylog.queries.words import content_words
from waylog.schemas.times import format_duration, to_iso

MAX_QUOTE_LENGTH = 200
LEAD_INS = {"best": "Seen", "first": "First seen", "last": "Last seen", "nearest": "The nearest was seen"}
"""How an exact answer begins, by the order that the question asks for."""


class AnswerFormatter:
    """The writer of the sentences that answer one question."""

    def __init__(self, question: Question, now: float, *, now_is_given: bool) -> None:
        self._question, self._now = question, now
        self._ago = "ago" if now_is_given else "before the newest record"

    def sighting(self, best: AnswerCandidate, exact: bool, count: int | None, metres: float | None) -> str:
        """Return the sentence that says where and when the subject was seen, and how sure that is."""
        kind, where, time = self._question.kind, _format_position(best, metres), self._format_time(best.time)
        details = f"{time}, {where}" if kind in ("when", "ago") else f"{where}, {time}"
        if not exact:
            lead = "Perhaps. No record says just that, but the closest match was seen"
        elif kind == "count":
            lead = f"I count {count}. {'It' if count == 1 and not best.missing else 'One'} was seen"
        elif kind == "visits":
            lead = f"{'Once' if count == 1 else f'{count} times'}. Best seen"
        else:
            # What has gone may not be "there", and a day that was left out may not be the day.
            is_yes = kind == "whether" and not (best.missing or self._question.ignored_time)
            lead = "Yes. " * is_yes + LEAD_INS[self._question.order]
        return f"{lead} {details}{', and has since gone missing' * best.missing}: {self._quote(best.text)}"

    def lookalike(self, best: AnswerCandidate, exact: bool) -> str:
        """Return the sentence for a thing that was found by its appearance."""
        lead = "Perhaps. " if not exact else "Yes. " * (self._question.kind == "whether" and not best.missing)
        details = f"{_format_position(best, None)}, {self._format_time(best.time)}"
        gone = ", and has since gone missing" * best.missing
        return f"{lead}Something that looks like it was seen {details}{gone}."

    def without_subject(self, candidate: AnswerCandidate) -> str:
        """Return the sentence for a question with no subject: where the robot was, or what it saw."""
        details = f"{_format_point(candidate)}, {self._format_time(candidate.time)}"
        if self._question.kind == "where":
            return f'"{candidate.text}" was at {details}.'
        quote = textwrap.shorten(candidate.text, 2 * MAX_QUOTE_LENGTH, placeholder="...")
        return f'Seen from {details}: "{quote}"'

    def not_seen(self, near_miss: str | None) -> str:
        """Return the sentence for a subject that was not seen, quoting the near miss if there is one."""
        return f"Not seen. The most similar is {self._quote(near_miss)}" if near_miss else "Not seen."

    def no_landmark(self) -> str:
        """Return the sentence for "nearest to the sofa" when no sofa was seen."""
        return f'Not seen: "{self._question.landmark}", from which to measure.'

    def no_pose(self) -> str:
        """Return the sentence for a time at which the robot's position is not known."""
        return "No pose of the robot is known for that time."

    def needs_a_model(self) -> str:
        """Return the sentence for a question of duration, which only the agent can answer."""
        return "How long something lasted takes a language model to answer: add --agent."

    def caveat(self, may_be_incomplete: bool) -> str:
        """Return the notes to append if a time was ignored or not every match was read, or else ""."""
        question, notes = self._question, []
        if question.ignored_time:
            notes.append(f'"{question.ignored_time}" needs a time zone and was left out')
        if may_be_incomplete:
            notes.append("The history is long, and only some of the matches were read")
        return "".join(f" ({note}: use --since and --until.)" for note in notes)

    def _format_time(self, time: float) -> str:
        """Return a time in ISO 8601, followed by how long ago it was."""
        ago = f"{format_duration(self._now - time)} {self._ago}" if round(self._now - time) else "just now"
        return f"at {to_iso(time)}, {ago}"

    def _quote(self, text: str) -> str:
        """Return, in quotes, the sentence of a text that has most of the question's words."""
        asked = set(content_words(self._question.subject).values())
        sentences = re.split(r"(?<=[.!?])\s+", text)
        best = max(sentences, key=lambda sentence: len(asked & {*content_words(sentence).values()}))
        return f'"{textwrap.shorten(best, MAX_QUOTE_LENGTH, placeholder="...")}"'


def _format_point(candidate: AnswerCandidate) -> str:
    """Return a candidate's position as "(x, y)"."""
    x, y, _ = candidate.position
    return f"({x:z.1f}, {y:z.1f})"


def _format_position(candidate: AnswerCandidate, metres: float | None) -> str:
    """Return "at (x, y)", or "from (x, y)" if it is only where the robot stood, and the distance if given."""
    where = f"{'from' if candidate.position_source == 'observer' else 'at'} {_format_point(candidate)}"
    return where if metres is None else f"{where}, {metres:.1f} m away"
