"""Asks a folder's questions about its scene, and scores the answers against the right ones."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from waylog.connectors.files.json_records import JsonRecord, read_json_records
from waylog.errors import InvalidInputError, NotFoundError
from waylog.evaluation.scratch import temporary_memory
from waylog.queries.questions.answer import Answer
from waylog.queries.text_match import validate_query
from waylog.schemas.fields import Coordinate, Count, Time

SCENE, QUESTIONS = "scene.jsonl", "questions.jsonl"
TOLERANCES = {"position": 0.3, "distance": 0.5, "time": 30.0, "duration": 30.0}
"""How far an answer may be from the right one, in metres or seconds."""

Verdict = Literal["yes", "no", "unknown"]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
KINDS: dict[str, Any] = {
    "position": Annotated[list[Coordinate], Meta(min_length=2, max_length=3)] | None,
    "verdict": Verdict | Annotated[list[Verdict], Meta(min_length=1)],
    "objects": list[str],
    "places": list[str],
    "count": Count,
    "time": Time,
    "duration": Amount,
    "distance": Amount,
    "declined": bool,
}
"""The fields that can hold a question's right answer, each with its type."""


class LabelledQuestion(NamedTuple):
    """A question with its right answer, which is of one of the `KINDS`."""

    line: int
    question: str
    kind: str
    expected: Any


class ScoredAnswer(NamedTuple):
    """The answer that a question got, and how it scores."""

    asked: LabelledQuestion
    answer: Answer

    @property
    def given(self) -> Any:
        """The part of the answer that is compared with the right one."""
        match self.asked.kind:
            case "objects":
                return sorted({state.label for state in self.answer.objects})
            case "declined":
                return not self.answer.understood
        return getattr(self.answer, self.asked.kind)

    @property
    def is_right(self) -> bool:
        """Whether it is the right answer. A question that was not understood is right only as `declined`."""
        kind, expected, given = self.asked.kind, self.asked.expected, self.given
        if kind == "declined" or not self.answer.understood:
            return kind == "declined" and not self.answer.understood
        if expected is None:
            return not self.answer.found
        if given is None:
            return False
        match kind:
            case "position":
                return math.dist(given[: len(expected)], expected) <= TOLERANCES[kind]
            case "verdict":
                return given in ([expected] if isinstance(expected, str) else expected)
            case "objects" | "places":
                return _name_set(given) == _name_set(expected)
        return bool(abs(given - expected) <= TOLERANCES.get(kind, 0))

    @property
    def is_sure(self) -> bool:
        """Whether a robot would act on it: it is exact, or says that nothing was found."""
        answer = self.answer
        return answer.understood and answer.verdict != "unknown" and (answer.exact or not answer.found)


def _name_set(names: Iterable[str]) -> set[str]:
    return {" ".join(name.casefold().split()) for name in names}


def evaluate(folder: Path) -> dict[str, Any]:
    """Ingest the folder's scene into a temporary memory, ask its questions in UTC, and return the scores."""
    for name in (QUESTIONS, SCENE):
        if not (folder / name).is_file():
            raise NotFoundError(
                f"There is no {name} in {folder}. Give a folder with {SCENE} and {QUESTIONS}."
            )
    questions = read_questions(folder / QUESTIONS)
    with temporary_memory("scene") as memory:
        rejects = memory.ingest(folder / SCENE, every=0, detector="none", captioner="none").rejected
        scored = [ScoredAnswer(asked, memory.ask(asked.question, zone="UTC")) for asked in questions]
    return {**report(scored), "rejects": rejects}


def report(scored: Sequence[ScoredAnswer]) -> dict[str, Any]:
    """Return the totals, the same under `kinds` for each kind of answer, and the `misses`."""
    by_kind = {kind: [result for result in scored if result.asked.kind == kind] for kind in KINDS}
    misses = [
        {**miss.asked._asdict(), "given": miss.given, "sure": miss.is_sure, "text": miss.answer.text}
        for miss in scored
        if not miss.is_right
    ]
    kinds = {kind: _totals(results) for kind, results in by_kind.items() if results}
    return {**_totals(scored), "kinds": kinds, "misses": misses}


def _totals(scored: Sequence[ScoredAnswer]) -> dict[str, int]:
    return {
        "total": len(scored),
        "right": sum(result.is_right for result in scored),
        "sure_and_wrong": sum(result.is_sure and not result.is_right for result in scored),
    }


def read_questions(file: Path) -> list[LabelledQuestion]:
    """Read a file of questions. One bad line refuses it all, since a score of the rest would mislead."""
    questions = []
    for record in read_json_records(file):
        try:
            questions.append(_parse_question(record))
        except InvalidInputError as error:
            raise InvalidInputError(f"Cannot read {file}, line {record.line}: {error}") from None
    if not questions:
        raise InvalidInputError(f"There are no questions in {file}.")
    return questions


def _parse_question(record: JsonRecord) -> LabelledQuestion:
    """Check one line: a `question`, and one field of the `KINDS`. Other fields are the author's notes."""
    if record.problem:
        raise InvalidInputError(f"{record.problem}.")
    if not record.text.isprintable() and any("\udc80" <= char <= "\udcff" for char in record.text):
        raise InvalidInputError("it is not UTF-8. Save the file as UTF-8.")
    fields = record.value
    if not isinstance(fields, dict) or not isinstance(fields.get("question"), str):
        raise InvalidInputError('expected an object such as {"question": "How many cups?", "count": 2}.')
    kinds = [kind for kind in KINDS if fields.get(kind) is not None]
    if fields.get("declined") is False:
        kinds.remove("declined")
    if not kinds and "position" in fields:  # A null is an answer only where no other field has one.
        kinds = ["position"]
    if len(kinds) != 1:
        has = " and ".join(kinds) or "none"
        raise InvalidInputError(f"a question needs exactly one of {', '.join(KINDS)}. It has {has}.")
    [kind] = kinds
    try:
        expected = msgspec.convert(fields[kind], KINDS[kind], strict=kind == "declined")
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidInputError(f"its `{kind}` is not valid: {error}.") from None
    return LabelledQuestion(record.line, validate_query(fields["question"]), kind, expected)
