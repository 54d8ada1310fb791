"""Named places in questions. A place's name is added to the scenes in it, as if a caption had said it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from waylog.projections.views import MapView
from waylog.queries.questions.scenes import Scene, SceneText
from waylog.queries.words import query_phrases
from waylog.schemas.records import Place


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
    def is_in_place(number: int | None, is_robot_in_place: bool) -> bool:
        """Return whether an object is in the place. One with no position is where the robot was."""
        node = None if number is None else graph.node(number)
        if node is None or node.state.position_source == "observer":
            return is_robot_in_place
        return graph.place_holds(place, node)

    parts = []
    for scene in scenes:
        labels, captions, is_robot_in_place = scene.labels, scene.captions, place.contains(scene.position)
        labels_in = [label for label in labels if is_in_place(label.node, is_robot_in_place)]
        labels_out = [label for label in labels if label not in labels_in]
        captions_in, captions_out = (captions, []) if is_robot_in_place else ([], captions)
        if labels_in or captions_in:
            name = SceneText(place.name, (labels_in or captions_in)[0].offset)
            parts.append(replace(scene, labels=labels_in, captions=[*captions_in, name]))
        if labels_out or captions_out:
            parts.append(replace(scene, labels=labels_out, captions=captions_out))
    return parts
