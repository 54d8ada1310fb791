"""The review queue: the objects that a person most needs to check."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

from waylog.projections.views import ObjectNode, ScopeView, cosines, floor_point, on_one_floor
from waylog.queries.visibility import Visibility
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState

MIN_CONFIDENT_SCORE = 0.7
MIN_SURE_CONFIDENCE = 0.6
MIN_RIVAL_SHARE = 0.3
"""The share of a detected object's votes from which a second label is worth a look."""
RECENT_SIGHTINGS = 50
SAME_LABEL_COSINE = 0.9


class ReviewItem(Value, frozen=True):
    """An object that a person should check, and why."""

    object: ObjectState
    reason: str
    weight: float
    """How much it needs checking, from 0 to 1. An edit that was not carried over has 1."""
    other: str | None = None
    """The id of the object of which it may be a duplicate."""
    edit: str | None = None
    """The id of the edit of it that could not be carried over."""


def review_queue(view: ScopeView, limit: int) -> list[ReviewItem]:
    """Return the edits that were not carried over, and then the objects that are least certain.

    An object that a task is bound to weighs twice as much. Confirmed and hidden ones are left out.
    """
    bound, older, ranked = view.map.bound_entities(), set[int](), []
    for node in Visibility(view.map).nodes():
        items = () if _is_confirmed(view, node) else _review_items(view, node, older)
        if item := max(items, key=attrgetter("weight"), default=None):
            ranked.append(
                (-item.weight * (1 + (node.number in bound)), -node.state.last_seen, node.number, item)
            )
        older.add(node.number)
    lost_edits = []
    for edit in view.map.edits():
        if edit.object and not edit.undone_by:
            reason = f"the {edit.kind} {edit.id} was not carried over: {edit.problem}"
            lost_edits.append(ReviewItem(edit.object, reason, 1.0, edit=edit.id))
    return [*lost_edits, *(item for *_, item in heapq.nsmallest(limit, ranked))][:limit]


def _is_confirmed(view: ScopeView, node: ObjectNode) -> bool:
    """Return whether a person has confirmed the object in its present status.

    What was confirmed while it was there can still go missing, and then needs confirming again.
    """
    if not node.state.confirmed or node.state.status != "missing":
        return node.state.confirmed
    return any(
        was.number == node.number and node.missing_intervals[-1] in was.missing_intervals
        for edit in view.map.edits_of(node.number)
        if edit.kind == "confirm" and not edit.undone_by
        for was in edit.before
    )


def _review_items(view: ScopeView, node: ObjectNode, older: set[int]) -> Iterator[ReviewItem]:
    """Yield each reason to check an object. `older` has the numbers of the shown objects made before it."""
    graph, state = view.map, node.state
    if state.status == "missing":
        if not node.missing_intervals[-1].by_person:
            yield ReviewItem(state, "its place was seen empty", 0.9)
        return
    if state.position_source != "observer":
        for _, other in graph.duplicates_of(node, admits=older.__contains__):
            if on_one_floor(floor_point(node), floor_point(other), view.settings):
                yield ReviewItem(state, f"it may be a double of {other.state.id}", 0.8, other.state.id)
                break
    if state.score < MIN_CONFIDENT_SCORE:
        yield ReviewItem(state, f"its best score is {state.score:.2f}", 0.7 - state.score / 2)
    if state.sightings == 1:
        yield ReviewItem(state, "it was seen only once", 0.3)
    elif node.existence.has_detection:
        if state.confidence < MIN_SURE_CONFIDENCE:
            yield ReviewItem(state, f"its confidence is only {state.confidence:.2f}", 1 - state.confidence)
        for label, share in () if node.is_label_fixed else state.labels.items():
            if share >= MIN_RIVAL_SHARE and _differ(view, label, state.label):
                yield ReviewItem(state, f"it is seen as {label!r} {share:.0%} of the time", share + 0.1)
    elif state.label == node.match_label:
        recent = islice(graph.sightings(node.number, newest_first=True), RECENT_SIGHTINGS)
        [(usual_label, _)] = Counter(stored.sighting.label for stored in recent).most_common(1)
        if _differ(view, usual_label, state.label):
            yield ReviewItem(state, f"it is mostly seen as {usual_label!r}", 0.3)


def _differ(view: ScopeView, a: str, b: str) -> bool:
    """Return whether two labels differ in meaning."""
    return a != b and bool(cosines(view.vectors([a]), view.vectors([b]))[0, 0] < SAME_LABEL_COSINE)
