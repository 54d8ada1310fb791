"""The names that people gave to parts of the map, as words of the scenes that lie there."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from waylog.projections.views import MapView
from waylog.queries.questions.scenes import Scene, SceneText
from waylog.queries.words import query_phrases
from waylog.schemas.records import Place, Position


def find_named_place(text: str, places: Iterable[Place]) -> Place | None:
    """The place whose name is whole phrases of the text: the kitchen is not named by "the kitchen sink"."""
    said = set(query_phrases(text))
    named = [each for each in places if (phrases := query_phrases(each.name)) and said.issuperset(phrases)]
    return max(named, key=lambda each: len(each.name), default=None)


def add_place_name(scenes: list[Scene], place: Place, graph: MapView) -> list[Scene]:
    """The part of each scene that is in the place becomes a scene of its own, which says the name."""

    @cache
    def own_position(number: int | None) -> Position | None:
        state = None if number is None else graph.node(number).state
        return state.position if state and state.position_source != "observer" else None

    parts = []
    for scene in scenes:
        inside = [each for each in scene.labels if place.contains(own_position(each.node) or scene.position)]
        outside = [each for each in scene.labels if each not in inside]
        here, elsewhere = (scene.captions, []) if place.contains(scene.position) else ([], scene.captions)
        if inside or here:
            name = SceneText(place.name, (inside or here)[0].offset)
            parts.append(replace(scene, labels=inside, captions=[*here, name]))
        if outside or elsewhere:
            parts.append(replace(scene, labels=outside, captions=elsewhere))
    return parts
