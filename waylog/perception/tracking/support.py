"""Judges from a picture alone whether a thing rests in or on a holder."""

import cv2
import numpy as np

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.silhouette import (
    Polygon,
    Silhouette,
    area_of,
    bounds_of,
    corners_of,
    overlap_of,
    share_inside,
)
from waylog.perception.tracking.tracker import TrackedObject

FOOT_SHARE, SOLE_SHARE = 0.25, 0.08
"""These lowest shares of a thing's height in the picture are where it stands."""
WALL_SHARE = 0.12
"""At least this lowest share of a container's outline is the outside of its wall."""
UNDECIDED = 0.4
"""An agreement from which no claim follows."""
TOUCH_SHARE = 0.35
"""Seen from the side, a thing only touches its holder's upper edge, to within this share of its height."""


def picture_agreement(tracked: TrackedObject, holder: TrackedObject) -> float | None:
    """Return how well the picture agrees, from 0 to 1, that a thing is in or on a holder, if it can say."""
    box, around, is_on = tracked.box, holder.box, holder.target.holds == "on"
    if not (box and around):
        return None
    if tracked.silhouette:
        if box.area > (2.0 if is_on else 1.0) * around.area:
            return None
        return _shape_agreement(tracked.silhouette, outline_of(holder), is_on)
    if box.area >= 0.8 * around.area:
        return None
    if is_on:
        return bottom_strip(box).fraction_inside(around._replace(top=around.top - TOUCH_SHARE * box.height))
    return box.fraction_inside(around)


def outline_of(tracked: TrackedObject) -> Polygon:
    """Return the whole hull of a target that is in sight, or else the corners of its box."""
    assert tracked.box
    return tracked.silhouette.whole if tracked.silhouette else corners_of(tracked.box)


def bottom_strip(box: Rect, share: float = 0.2) -> Rect:
    """Return the lowest part of a box, which is where a target stands."""
    return box._replace(top=box.bottom - share * box.height)


def foot_of(hull: Polygon, share: float = FOOT_SHARE) -> Polygon:
    """Return the lowest part of a thing's hull."""
    foot = overlap_of(hull, corners_of(bottom_strip(bounds_of(hull), share)))
    return hull if foot is None else foot


def _shape_agreement(thing: Silhouette, outline: Polygon, is_on: bool) -> float:
    """Return the share of a thing's visible foot that lies in a holder's outline.

    To a camera that looks down, a thing that only touches the outline from above stands behind the holder.
    So a touch counts only for a thing that was put there, on a holder that shows little of its top: one that
    is about as narrow as the thing, or has the square outline of a side view.
    """
    box, around = bounds_of(thing.visible), bounds_of(outline)
    shows_little_top = around.width < 2 * box.width or area_of(outline) > 0.9 * around.area
    if is_on and thing.has_moved and shows_little_top:
        raised = np.vstack((outline, outline - np.array([0, TOUCH_SHARE * box.height], np.float32)))
        outline = np.asarray(cv2.convexHull(raised)[:, 0], np.float32)
    agreement = share_inside(foot_of(thing.visible), outline)
    # A thing that stands just before a holder has most of its foot in the outline, but not its sole.
    wall = np.array([0, 0 if is_on else WALL_SHARE * around.height], np.float32)
    if share_inside(foot_of(thing.visible, SOLE_SHARE) + wall, outline) < 0.5:
        return min(agreement, UNDECIDED)
    return agreement
