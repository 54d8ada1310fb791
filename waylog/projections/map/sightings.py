"""The sightings that one observation makes, and which of them are second boxes on one thing."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from waylog.projections.map.estimate import ZERO, PositionEstimate, extent_of
from waylog.projections.map.footprints import StoredCrop
from waylog.projections.map.rays import MIN_RAY_DISTANCE, add_scaled, distance, dot
from waylog.projections.map.spatial_match import match_position
from waylog.projections.map.trajectories import Pose
from waylog.schemas.events import Label, LabelsSeen
from waylog.schemas.fields import Value
from waylog.schemas.identity import id_prefix
from waylog.schemas.records import Position, Ray, Sighting
from waylog.schemas.settings import Settings

DUPLICATE_OVERLAP = 0.7
"""The intersection over union above which two boxes may be on one thing, whatever their labels."""
DUPLICATE_CONTAINMENT = 0.9
"""The share of the smaller box inside the larger above which they may be, if their labels are the same."""
AIM_METRES = 2.0
"""The distance along the line of sight at which a detection without depth is looked for again."""


class Aim(Value, frozen=True, array_like=True):
    """Where a detection lay in the detector's field of view, by which to tell that it looks there again."""

    relative: Position
    """In the camera's coordinates, or without a camera's pose in the robot's."""
    point: Position | None = None
    """The same point in the map, if it is not the object's own position."""
    was_clear: bool = False
    """Whether a depth view showed it in the clear. If not, as through a railing, depth says nothing of it."""


class ExpiredSightings(Value, frozen=True, array_like=True):
    """The sum of some routine sightings that retention has dropped."""

    count: int = 0
    support: float = 0.0
    misses: float = 0.0
    score: float = 0.0
    """The highest."""
    votes: dict[str, float] = {}
    """The support of each label."""

    def plus(self, other: "ExpiredSightings | None") -> "ExpiredSightings":
        """Return the sum of these and some others."""
        if other is None:
            return self
        votes = self.votes | {label: self.votes.get(label, 0.0) + vote for label, vote in other.votes.items()}
        sums = self.count + other.count, self.support + other.support, self.misses + other.misses
        return ExpiredSightings(*sums, max(self.score, other.score), votes)


class StoredSighting(Value, frozen=True, array_like=True):
    """A sighting as it is stored, with its number, its ledger offset and what association made of it."""

    number: int
    """Sightings are numbered as they arrive, whichever object they are of."""
    sighting: Sighting
    yaw: float
    offset: int
    slot: int
    """Its index among the labels of its stored observation."""
    ledger_time: float
    aim: Aim | None = None
    """None for a bare label. A region has none either: it is reported once, so no frame misses it."""
    lacks_depth: bool = False
    """Whether it is a box without depth, in a frame that has depth."""
    misses: float = 0.0
    """The frames since the object's last sighting that looked at it and did not report it."""
    is_move: bool = False
    """Whether it is the first at a new position, so that earlier ones say nothing of where the object is."""
    in_motion: bool = False
    """Whether the object was tracked in motion."""
    crop: StoredCrop | None = None
    is_region: bool = False
    """Whether it is one of its observation's regions. A label may have the same text as those."""
    expired: ExpiredSightings | None = None
    """The object's sightings just before this one that retention has dropped."""


def sighting_id(event_hash: str, index: int) -> str:
    """Return a sighting's id: the hash of its event, and the index of its label in three hex digits."""
    return f"{event_hash}{index:03x}"


def region_ids(frame: LabelsSeen) -> set[str]:
    """Return the ids of the sightings that an observation's regions make."""
    indexes = range(len(frame.labels), len(frame.labels_and_regions))
    return {sighting_id(id_prefix(frame.key), index) for index in indexes}


def counted(sightings: Iterable[StoredSighting]) -> Iterator[StoredSighting]:
    """Yield one object's sightings, which come in order of arrival, without the duplicates of any of them."""
    ids = set()
    for stored in sightings:
        ids.add(stored.sighting.id)
        if stored.sighting.duplicate_of not in ids:
            yield stored


def sightings_of(frame: LabelsSeen, pose: Pose, settings: Settings) -> list[Sighting]:
    """Return an observation's sightings: those of each label together, and all duplicates last."""
    by_label: defaultdict[str, list[Sighting]] = defaultdict(list)
    event_hash = id_prefix(frame.key)
    for index, label in enumerate(frame.labels_and_regions):
        by_label[label.text].append(_sighting(sighting_id(event_hash, index), label, frame, pose))
    sightings = [sighting for same in by_label.values() for sighting in same]
    regions = region_ids(frame)
    named = [seen for seen in sightings if seen.id not in regions] if regions else sightings
    if not (originals := _originals(named, settings)):
        return sightings
    marked = (replace(sighting, duplicate_of=originals.get(sighting.id)) for sighting in sightings)
    return sorted(marked, key=lambda sighting: sighting.duplicate_of is not None)


def as_bearing(sighting: Sighting, camera_pose: list[float]) -> Sighting:
    """Return a measured sighting as it would be without its depth."""
    x, y, z, *_ = camera_pose
    metres = max(distance(sighting.position, (x, y, z)), MIN_RAY_DISTANCE)
    direction = add_scaled(ZERO, add_scaled(sighting.position, (x, y, z), -1), 1 / metres)
    ray, viewer = Ray((x, y, z), direction, sighting.width / metres), (x, y, sighting.robot_height)
    return replace(
        sighting, position_source="observer", position=viewer, relative=ZERO, size=None, extent=None, ray=ray
    )


def _sighting(id: str, label: Label, frame: LabelsSeen, pose: Pose) -> Sighting:
    """Build the sighting for one label. Without a measured position, it stands where the robot stood."""
    place = label.position
    position = (place[0], place[1], place[2]) if place else pose.position
    return Sighting(
        frame.time,
        frame.robot,
        label.text,
        label.score,
        frame.source,
        "measured" if place else "observer",
        position,
        pose.relative(position) if place else ZERO,
        pose.viewpoint,
        label.size if place else None,
        None if place else _ray(label, frame),
        label.box,
        id,
        label.extent if place else None,
    )


def _ray(label: Label, frame: LabelsSeen) -> Ray | None:
    """Return the unit ray from the camera along a label's bearing, or None if it has no usable bearing."""
    if not (label.bearing and label.spread and frame.camera_pose):
        return None
    (x, y, z, *_), (dx, dy, dz) = frame.camera_pose, label.bearing
    length = math.sqrt(dot((dx, dy, dz), (dx, dy, dz)))
    return Ray((x, y, z), (dx / length, dy / length, dz / length), label.spread) if length > 1e-6 else None


def _originals(sightings: list[Sighting], settings: Settings) -> dict[str, str]:
    """Return, by the id of each duplicate box, the id of the better one. It is non-maximum suppression.

    Boxes in the image are compared with each other. Sightings without one are compared by their 3D boxes.
    """
    if len(boxed := [seen for seen in sightings if seen.box or seen.width]) < 2:
        return {}
    ranked = sorted(boxed, key=lambda seen: (seen.position_source != "measured", -(seen.score or 0)))
    in_image = [(seen, seen.box) for seen in ranked if seen.box]
    in_space = [(seen, _corners(seen)) for seen in ranked if not seen.box]
    originals: dict[str, str] = {}
    for duplicate, original, coincide in (*_overlapping(in_image), *_overlapping(in_space)):
        if duplicate.id in originals or original.id in originals:
            continue
        is_same_label = duplicate.label == original.label
        # A 3D box may be a mere cube of the thing's width, which takes in its neighbours.
        is_alike = (coincide or is_same_label) if duplicate.box else (coincide and is_same_label)
        has_depths = duplicate.position_source == "measured"
        if is_alike and (
            not has_depths or match_position(PositionEstimate.of(original), duplicate, settings)
        ):
            originals[duplicate.id] = original.id
    return originals


def _corners(sighting: Sighting) -> list[float]:
    """Return the least x, y and z of a sighting's 3D box, and then the greatest."""
    position, extent = sighting.position, extent_of(sighting)
    return [*add_scaled(position, extent, -0.5), *add_scaled(position, extent, 0.5)]


def _overlapping(boxes: list[tuple[Sighting, list[float]]]) -> Iterator[tuple[Sighting, Sighting, bool]]:
    """Yield each later and earlier sighting whose boxes coincide or nest, and whether they coincide."""
    if len(boxes) < 2:
        return
    corners = np.array([corners for _, corners in boxes]).T.copy()
    lows, highs = corners.reshape(2, -1, len(boxes), 1)
    overlaps = np.minimum(highs, highs.swapaxes(1, 2)) - np.maximum(lows, lows.swapaxes(1, 2))
    shared = np.maximum(overlaps, 0).prod(axis=0)
    sizes = shared.diagonal()
    for later, earlier in zip(
        *(shared > DUPLICATE_OVERLAP * np.minimum.outer(sizes, sizes)).nonzero(), strict=True
    ):
        if earlier < later:
            both, a, b = shared[later, earlier], sizes[later], sizes[earlier]
            coincide = bool(both > DUPLICATE_OVERLAP * (a + b - both))
            if coincide or both > DUPLICATE_CONTAINMENT * min(a, b):
                yield boxes[later][0], boxes[earlier][0], coincide
