"""From what a user gives `goto`, which may be a place, a point, an id or a text, to a `goto` event."""

import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from waylog.api import arguments
from waylog.api.handle import ScopeHandle
from waylog.errors import InvalidInputError, NotFoundError
from waylog.projections.views import ObjectNode, ScopeView, UnknownName, floor_point, nearness
from waylog.queries.object_ids import full_id
from waylog.schemas.events import DEFAULT_ROBOT
from waylog.schemas.fields import UNNAMED

POINT = re.compile(r"[-+.\d]+(e[-+]?\d+)?(\s*,\s*[-+.\d]+(e[-+]?\d+)?)+")
MAX_CANDIDATES = 100
SCORE_SPREAD = 0.05
"""Objects whose scores are so near the best one's fit a text equally, and the nearest of them is taken."""


def new_name() -> str:
    """Return a name for a drive's task."""
    return f"goto-{uuid.uuid4().hex[:8]}"


def goto_fields(
    handle: ScopeHandle, view: ScopeView, target: str | Sequence[float], robot: str | None
) -> dict[str, Any]:
    """Return the fields of the `goto` event for a target, with the robot to send."""
    if isinstance(target, str) and (place := view.map.place(target.strip())):
        return {"place": place.name, "robot": robot or _only_robot(view)}
    if isinstance(target, str) and POINT.fullmatch(target.strip()):
        return _to_point(view, target.split(","), robot)
    if isinstance(target, Sequence) and not isinstance(target, str):
        return _to_point(view, target, robot)
    node = _by_id(view, arguments.id(target)) or _by_text(handle, view, str(target), robot)
    return to_object(view, node, robot)


def to_object(view: ScopeView, node: ObjectNode, robot: str | None) -> dict[str, Any]:
    """Return the fields of a drive to where an object was seen from."""
    state = node.state
    robot = robot or _last_seen_by(view, node)
    name = f"unnamed thing {state.id}" if state.label == UNNAMED else state.label
    return {"destination": state.viewpoint, "target": name, "object": state.id, "robot": robot}


def _to_point(view: ScopeView, numbers: Sequence[Any], robot: str | None) -> dict[str, Any]:
    """Return the fields of a drive to a point, which has no name for the instruction to call it by."""
    return {"destination": _point(numbers), "target": "", "robot": robot or _only_robot(view)}


def _point(numbers: Sequence[Any]) -> list[float]:
    """Check an x and a y, and a yaw if there is one."""
    with suppress(TypeError, ValueError):
        if len(numbers) in (2, 3):
            return list(map(float, numbers))
    raise InvalidInputError(f"A point to drive to is an x, a y and perhaps a yaw, unlike {list(numbers)}.")


def _by_id(view: ScopeView, text: str) -> ObjectNode | None:
    """Return the object whose id is or begins with a text, if any. Refuses one that is not listed."""
    try:
        return view.map.listed(full_id(view.map, text))
    except UnknownName:
        return None


def _by_text(handle: ScopeHandle, view: ScopeView, text: str, robot: str | None) -> ObjectNode:
    """Return the present object that a text surely finds: of those that fit best, the robot's nearest."""
    results = handle.finder(view).by_text(text, MAX_CANDIDATES) if text.strip() else None
    if not (found := [state for state in (results.objects if results else ()) if state.status == "present"]):
        raise NotFoundError(
            f"There is no object {text!r}, nor such a place; `waylog find` and `waylog places` list them."
        )
    nodes = [view.map.named(state.id) for state in found if abs(state.score - found[0].score) <= SCORE_SPREAD]
    robot = robot or _last_seen_by(view, nodes[0])
    if (position := view.poses.position(robot)) is None:
        return nodes[0]
    return min(nodes, key=lambda node: nearness(position, floor_point(node), view.settings))


def _last_seen_by(view: ScopeView, node: ObjectNode) -> str:
    """Return the name of the robot that last saw an object."""
    return next(view.map.sightings(node.number, newest_first=True)).sighting.robot


def _only_robot(view: ScopeView) -> str:
    """Return the name of the scope's one robot, or the default name if it has none."""
    robots = list(view.poses.robots()) or list(view.tasks.robots) or [DEFAULT_ROBOT]
    if len(robots) > 1:
        raise InvalidInputError(f"Name the robot to send, as the scope has several: {', '.join(robots)}.")
    return robots[0]
