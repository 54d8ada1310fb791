"""Named places in questions. A place's name is added to the scenes in it, as if a caption had said it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from waylog.projections.views import MapView
from waylog.queries.questions.scenes import Scene, SceneText
from waylog.queries.words import query_phrases
from waylog.schemas.records import Place, Position


def find_named_place(text: str, places: Iterable[Place]) -> Place | None:
    """Return the place that a text names, the one with the longest name if there are several.

    The name must be whole phrases of the text: the kitchen is not named by "the kitchen sink".
    """
    phrases = set(query_phrases(text))
    named = [place for place in places if (name := query_phrases(place.name)) and phrases.issuperset(name)]
    return max(named, key=lambda place: len(place.name), default=None)


def add_place_name(scenes: list[Scene], place: Place, graph: MapView) -> list[Scene]:
    """Return the scenes with the place's name as a caption of whatever lies in the place.

    A scene that is only partly in the place is split in two.
    """

    @cache
    def own_position(number: int | None) -> Position | None:
        """Return an object's position, unless that is only where the robot stood."""
        state = None if number is None else graph.node(number).state
        return state.position if state and state.position_source != "observer" else None

    parts = []
    for scene in scenes:
        labels, captions = scene.labels, scene.captions
        labels_in = [label for label in labels if place.contains(own_position(label.node) or scene.position)]
        labels_out = [label for label in labels if label not in labels_in]
        captions_in, captions_out = (captions, []) if place.contains(scene.position) else ([], captions)
        if labels_in or captions_in:
            name = SceneText(place.name, (labels_in or captions_in)[0].offset)
            parts.append(replace(scene, labels=labels_in, captions=[*captions_in, name]))
        if labels_out or captions_out:
            parts.append(replace(scene, labels=labels_out, captions=captions_out))
    return parts
