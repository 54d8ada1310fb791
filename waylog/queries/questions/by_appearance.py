"""The answer by appearance, for a question that no label or caption settles."""

from dataclasses import replace

from msgspec import structs

from waylog.projections.views import ObjectNode, ScopeView
from waylog.queries.find import ObjectFinder
from waylog.queries.questions.answer import MAX_CANDIDATES, Answer, AnswerCandidate
from waylog.queries.questions.parser import Question
from waylog.queries.questions.scenes import QueryBounds, latest_pose, present_time
from waylog.queries.questions.sentences import AnswerFormatter
from waylog.queries.words import query_phrases


def with_appearance(
    answer: Answer, question: Question, view: ScopeView, bounds: QueryBounds, finder: ObjectFinder
) -> Answer:
    """Return what surely looks like the subject in place of an inexact answer, or else that answer.

    Appearance says where a thing is. It cannot count, order, or check where the question says it to be.
    """
    phrases = query_phrases(question.subject)
    is_about_a_thing = phrases and question.form != "action" and question.kind != "duration"
    if answer.exact or not is_about_a_thing or bounds.mode == "vector" or not view.map.crops:
        return answer
    now = present_time(view, bounds, latest_pose(view, bounds))
    if question.within:
        bounds = replace(bounds, since=max(bounds.span[0], now - question.within))
    since, until = bounds.span

    def last_seen(node: ObjectNode) -> float | None:
        times = (stored.sighting.time for stored in view.map.sightings(node.number, newest_first=True))
        return next((time for time in times if since <= time <= until), None)

    text = f"something to {question.subject}" if question.form == "purpose" else question.subject
    results = finder.by_text(text, MAX_CANDIDATES, lambda node: last_seen(node) is not None)
    if results.left_out:
        return structs.replace(answer, text=f"{answer.text} ({results.left_out})")
    candidates = [
        AnswerCandidate(
            state.position,
            last_seen(view.map.named(state.id)) or 0.0,
            state.position_source,
            state.label,
            state.id,
            list(state.evidence),
            state.status == "missing",
        )
        for state in results.objects
        if state.matched_by == "appearance"
    ]
    if not candidates:
        return answer
    is_plain = question.order == "best" and not (question.landmark or question.ago or question.ignored_time)
    best, exact = candidates[0], is_plain and question.kind in ("where", "whether") and len(phrases) == 1
    text = AnswerFormatter(question, now, now_is_given=bounds.now is not None).lookalike(best, exact)
    return Answer(True, text, best.position, best.time, candidates, best.evidence, exact)
