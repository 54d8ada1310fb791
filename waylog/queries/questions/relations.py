"""Whether one thing is in, on, under or near another: yes, no, or None if the memory cannot tell."""

import math
import re

from waylog.projections import words
from waylog.projections.views import BoundingBox, normalise_text, on_one_floor, relation_between
from waylog.queries.questions.plan import Condition
from waylog.queries.questions.ranking import NEIGHBOUR_SECONDS
from waylog.queries.questions.things import Setting, Thing
from waylog.queries.related_objects import are_on_one_support

GREY_METRES = 0.75
"""How far beyond "near" or "next to" it may still be called that."""
MIN_LEG_METRES = 0.4
PREPOSITIONS = {
    "in": "in|inside",
    "on": "on|on top of",
    "under": "under|underneath|beneath|below",
    "above": "above|over",
    "next to": "next to|beside",
    "holding": "with|holding|containing",
    "around": "behind|in front of",
}
"""The words by which a caption states each relation."""


def reach_of(condition: Condition, setting: Setting) -> float:
    """Return the metres from a thing's edge beyond which a relation to it cannot hold."""
    return (condition.metres or setting.view.settings.search_near) + GREY_METRES


def radius_of(thing: Thing) -> float:
    """Return the metres from the middle of a named place to its farthest edge."""
    assert thing.place is not None
    corners = (math.dist(corner, thing.position[:2]) for corner in thing.place.polygon or ())
    return max(corners, default=thing.place.radius or 0)


def holds(
    condition: Condition, thing: Thing, other: Thing, names: tuple[str, str], setting: Setting
) -> bool | None:
    """Return whether a thing has a relation to another. `names` are what the question calls the two."""
    if thing.is_same_as(other):
        return False
    if thing.place and other.place:  # The map has no walls or doors.
        return None
    if other.place:
        return _to_place(condition, thing, other, setting)
    if thing.place:
        return _to_place(Condition("in") if condition.test == "holding" else condition, other, thing, setting)
    if not on_one_floor(thing.floor, other.floor, setting.view.settings):
        return False
    if all(one.is_located or not one.is_sighting for one in (thing, other)):
        return _by_geometry(condition, thing, other, setting)
    return _by_scenes(condition, thing, other, names, setting)


def _to_place(condition: Condition, thing: Thing, other: Thing, setting: Setting) -> bool | None:
    """Test a relation to a named place. What has no position of its own is where the robot saw it from."""
    place = other.place
    assert place is not None
    is_inside = (
        setting.graph.place_holds(place, thing.node)
        if thing.node and thing.is_located
        else place.contains(thing.position)
    )
    if condition.test in ("in", "on", "from") or is_inside:
        return is_inside
    if math.dist(thing.position[:2], other.position[:2]) - radius_of(other) > reach_of(condition, setting):
        return False
    return True if condition.test in ("near", "next to") and place.radius and not condition.metres else None


def _by_geometry(condition: Condition, thing: Thing, other: Thing, setting: Setting) -> bool | None:
    """Test a relation between two things that have positions of their own."""
    test, metres = condition.test, math.dist(thing.position[:2], other.position[:2])
    if condition.metres:
        return metres <= condition.metres
    a, b = (BoundingBox.of(one.node) if one.node else None for one in (thing, other))
    gap = metres - sum(box.width / 2 for box in (a, b) if box)
    near = setting.view.settings.search_near
    if gap > near + GREY_METRES:
        return False
    forward, backward = relation_between(a, b), relation_between(b, a)
    if test in ("near", "from"):
        return True if metres <= near or forward not in ("none", "unknown") else None
    if test == "around":
        return None if forward in ("next to", "none", "unknown") else False
    if forward == "unknown":
        return None if gap <= GREY_METRES or test == "next to" else False
    if {test, forward} == {"in", "under"} and a and b and a.top > b.bottom and b.size[2] >= MIN_LEG_METRES:
        return None  # By their boxes alone, a chest is a table, and a stool is a bin.
    if test == "holding":
        return backward in ("on", "in")
    if test == "above":
        return backward == "under"
    if test == "next to" and forward == "next to":
        assert thing.node is not None
        assert other.node is not None
        return are_on_one_support(setting.view, thing.node, other.node) or None
    if test == "next to":
        return None if forward == "none" and backward == "none" and gap <= GREY_METRES else False
    return forward == test


def _by_scenes(
    condition: Condition, thing: Thing, other: Thing, names: tuple[str, str], setting: Setting
) -> bool | None:
    """Test a relation where a position is only the robot's: by a caption, or by being seen together."""
    metres, radius = math.dist(thing.position[:2], other.position[:2]), setting.view.settings.graph_radius
    if metres > 2 * radius:
        return False
    is_together = (
        thing.first - NEIGHBOUR_SECONDS <= other.last and other.first - NEIGHBOUR_SECONDS <= thing.last
    )
    if not is_together and (metres > radius or (thing.scene and other.scene)):
        return None
    if condition.test in ("near", "from"):
        return None if condition.metres else True
    texts = {mention.text for one in (thing, other) if one.scene for mention in one.scene.mentions}
    return True if any(_states(text, condition.test, names, setting) for text in texts) else None


def _states(text: str, test: str, names: tuple[str, str], setting: Setting) -> bool:
    """Return whether a caption states a relation, as "a cup on a table" and "a kitchen with a cup" do."""
    thesaurus = setting.visibility.thesaurus

    def names_it(part: str, name: str, end: int) -> bool:
        phrases, wanted = words.text_phrases(part, thesaurus), words.query_phrases(name, thesaurus)
        return bool(phrases) and all(phrase <= phrases[end] for phrase in wanted[:1])

    if test == "in" and names_it(text, names[1], 0) and re.match(r"[^.]*\bwith\b", text):
        return True  # The caption opens with its setting, and all that was seen with it is in that.
    for sentence in normalise_text(text).split("."):
        for link in re.finditer(rf"\b(?:{PREPOSITIONS[test]})\b", sentence):
            before, after = sentence[: link.start()], sentence[link.end() :]
            orders = (names, names[::-1]) if test == "next to" else (names,)
            if any(names_it(before, left, -1) and names_it(after, right, 0) for left, right in orders):
                return True
    return False
