"""The map as it is saved, and what the formats share: an object's fields, and how it is drawn."""

import math
from typing import Any, NamedTuple

import msgspec

from waylog.queries.visibility import is_doubtful, is_ignored
from waylog.schemas.records import ObjectState, Place, Position

Colour = tuple[int, int, int]

PRESENT_COLOUR, MISSING_COLOUR = (59, 130, 246), (234, 88, 12)
HIDDEN_COLOUR, PLACE_COLOUR = (156, 163, 175), (22, 163, 74)
DOT_DIAMETER = 0.15
"""The size at which an object with no extent is drawn, in metres."""
CIRCLE_SIDES = 48


class SavedMap(NamedTuple):
    """All that a saved file shows, from one reading of a scope."""

    scope: str
    frame: str
    """The name of the coordinate frame."""
    time: float
    """The time that was asked for, or else that of the scope's newest event."""
    objects: list[ObjectState]
    places: list[Place]
    has_hidden: bool
    """Whether the doubtful and the ignored objects were asked for."""

    def description(self) -> dict[str, Any]:
        """Return what the file says of the whole map, as plain data."""
        return {
            "scope": self.scope,
            "frame": self.frame,
            "units": "metres",
            "note": "Coordinates are x, y and z in the map's metres, not longitude and latitude.",
            "time": self.time,
            "places": msgspec.to_builtins(self.places),
        }


def object_fields(state: ObjectState) -> dict[str, Any]:
    """Return an object's fields by name, with its position as `x`, `y` and `z`."""
    fields = msgspec.structs.asdict(state)
    x, y, z = fields.pop("position")
    return fields | {"x": x, "y": y, "z": z, "ignored": is_ignored(state)}


def colour_of(state: ObjectState) -> Colour:
    """Return the red, green and blue in which an object is drawn."""
    if is_doubtful(state) or is_ignored(state):
        return HIDDEN_COLOUR
    return PRESENT_COLOUR if state.status == "present" else MISSING_COLOUR


def outline_of(place: Place) -> list[Position]:
    """Return a closed line round a place, on its floor."""
    corners = place.polygon or []
    if place.centre and place.radius:
        (x, y), radius = place.centre, place.radius
        angles = (math.tau * side / CIRCLE_SIDES for side in range(CIRCLE_SIDES))
        corners = [[x + radius * math.cos(angle), y + radius * math.sin(angle)] for angle in angles]
    return [(x, y, place.floor or 0.0) for x, y in (*corners, corners[0])]


def without_nul(text: str) -> str:
    """Replace each NUL with U+FFFD. A ROS string ends at a NUL, and Python 3.10 cannot write one as CSV."""
    return text.replace("\0", "\ufffd")
