"""From a model's `give_answer` to an `Answer`. The model supplies words, and the tools every value."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from waylog.errors import InvalidInputError, RefusedError
from waylog.queries.agent.records import ToolRecord
from waylog.queries.agent.requests import GiveAnswer
from waylog.queries.questions.answer import MAX_CANDIDATES, Answer, AnswerCandidate

COUNT_ADVICE = (
    'Do not count records yourself. Call run_plan with the output "count", and cite the id of its answer. '
    "If no plan can count it, leave `count` out."
)
OPENING_VERDICT = re.compile(r"\W*(yes|no|unknown)(?:\W*$|[\s*_\"']*[,.;:!\u2013\u2014]|\s+-)", re.IGNORECASE)
"""It matches "No, it is not", and not "No cup is there" or "No-one"."""


def complete_answer(
    given: GiveAnswer, cited: Sequence[ToolRecord], plans: Mapping[str, Answer], now: float, *, is_last: bool
) -> Answer:
    """Return the answer that a model's words and the records that it cites make.

    `plans` has the executor's answers by the ids of their records. The first cited one that bears on the
    answer gives every value, and without one the other records do. A model that contradicts the plan, or
    counts for itself, gets a `RefusedError`, unless this `is_last` chance: what it made up is then left out.
    The answer is never `exact`, because nothing checks that the plan fits the question.
    """
    records = [record for record in cited if record.id not in plans]
    bearing = (
        plans[record.id] for record in cited if record.id in plans and _bears_on(given, plans[record.id])
    )
    computed = next(bearing, None)
    if given.found and not (computed or records):
        raise InvalidInputError("An answer that found something must cite the id of a record that shows it.")
    objection = _objection(given, computed)
    if objection and not is_last:
        raise RefusedError(objection)
    evidence = [ref for record in records for ref in record.evidence]
    if computed:
        text = computed.text if objection else f"{given.text}\nFrom the memory: {computed.text}"
        answer = replace(computed, text=text, exact=False)
    else:
        answer = _from_records(given, records, now)
    return replace(
        answer,
        verdict=answer.verdict or ("unknown" if OPENING_VERDICT.match(given.text) else None),
        evidence=list(dict.fromkeys([*answer.evidence, *evidence])),
    )


def _bears_on(given: GiveAnswer, computed: Answer) -> bool:
    """Return whether a plan settles the answer, and is not a search that the model has passed over."""
    return computed.verdict is not None or computed.count is not None or computed.found == given.found


def _objection(given: GiveAnswer, computed: Answer | None) -> str | None:
    """Say what is wrong if the model's count, or the verdict that opens its text, is not the executor's."""
    count, verdict = (computed.count, computed.verdict) if computed else (None, None)
    if given.count not in (None, count):
        if count is None:
            return COUNT_ADVICE
        return f"The plan counts {count}. Give that, or cite first the plan that you mean."
    opening = OPENING_VERDICT.match(given.text)
    if opening and verdict not in (None, opening[1].lower()):
        return f"The plan's verdict is {verdict}. Say that, or cite first a plan that asks as the user did."
    return None


def _from_records(given: GiveAnswer, records: Sequence[ToolRecord], now: float) -> Answer:
    """Return an answer whose position and time are those of the first record that has them."""
    located = filter(None, (_candidate(record, given.first_seen) for record in records))
    if not (given.found and (candidates := list(located)[:MAX_CANDIDATES])):
        return Answer(given.found, given.text)
    best = candidates[0]
    return Answer(True, given.text, best.position, best.time, candidates, age=max(0.0, now - best.time))


def _candidate(record: ToolRecord, first_seen: bool) -> AnswerCandidate | None:
    """Return a cited record as a candidate of the answer, or None if it has no position and time."""
    if record.position is None or record.time is None or record.position_source is None:
        return None
    time = record.first_seen if first_seen and record.first_seen is not None else record.time
    object_id = record.id if record.kind == "object" else None
    where = record.position, time, record.position_source
    return AnswerCandidate(*where, record.text, object_id, [*record.evidence], record.missing)
