"""Footprints: where and how a crop was taken, by which to tell that another crop shows the same."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waylog.projections.map.rays import add_scaled, distance, dot
from waylog.schemas.events import Label
from waylog.schemas.records import Position

NOMINAL_METRES = 2.0
"""The distance at which a box without depth is taken to be."""
NOMINAL_FOCAL_PIXELS = 500.0
"""The focal length of a camera whose calibration or pose is not known."""
SAME_PATCH, SAME_WIDTH = 0.45, 1.6
"""Two crops show one patch within this share of its width, and their widths within this ratio."""
SAME_SIDE_COSINE = 0.8
"""They show it from one side if the directions to their cameras have this cosine."""
SAME_COLOURS = 22.0
COLOUR_WEIGHTS = 0.25, 1, 1, 0.25, 1, 1
"""Lightness counts for little, since a camera's exposure changes."""


class Footprint(NamedTuple):
    """The patch of the world that one crop covers, with the crop's colours and quality."""

    centre: Position
    to_camera: Position
    """From the centre to where the camera was."""
    width: float
    """The side of a square of the patch's area, in metres."""
    colours: bytes
    quality: float

    def is_same_patch(self, other: "Footprint") -> bool:
        """Return whether another crop covers the same patch, at about the same scale."""
        narrow, wide = sorted((self.width, other.width))
        is_near = distance(self.centre, other.centre) <= SAME_PATCH * (narrow + wide) / 2
        return is_near and wide <= SAME_WIDTH * narrow

    def is_same_side(self, other: "Footprint") -> bool:
        """Return whether another crop was taken from about the same direction."""
        a, b = self.to_camera, other.to_camera
        return dot(a, b) >= SAME_SIDE_COSINE * math.sqrt(dot(a, a) * dot(b, b))

    def has_colours_of(self, other: "Footprint") -> bool:
        """Return whether another crop's colours are near enough to be of the same thing."""
        return self.colour_difference(other.colours) <= 1

    def colour_difference(self, colours: bytes) -> float:
        """Return how far some colours are from the crop's, as a share of what one thing's may differ by."""
        channels = zip(COLOUR_WEIGHTS, self.colours, colours, strict=True)
        return math.sqrt(sum(weight * weight * (a - b) * (a - b) for weight, a, b in channels)) / SAME_COLOURS


def have_same_colours(ours: Sequence[Footprint], theirs: Sequence[Footprint]) -> NDArray[np.bool_]:
    """Return the matrix of `has_colours_of`. Its sums are exact, so the two always agree."""
    a, b = (
        np.frombuffer(b"".join(footprint.colours for footprint in side), np.uint8).reshape(-1, 6)
        * np.array(COLOUR_WEIGHTS)
        for side in (ours, theirs)
    )
    squares: NDArray[np.float64] = np.square(a[:, None] - b).sum(axis=2)
    return squares <= SAME_COLOURS * SAME_COLOURS


class StoredCrop(NamedTuple):
    """An embedded crop of an object: the number of its vector, its frame's time, and its footprint."""

    number: int
    time: float
    footprint: Footprint


def footprint_of(
    label: Label, camera_pose: Sequence[float] | None, colours: bytes, quality: float
) -> Footprint:
    """Return the footprint of a label's crop. For a bare box it is in the camera's own axes."""
    left, top, right, bottom = label.box or (0, 0, 1, 1)
    x, y, z, *_ = camera_pose or (0.0, 0.0, 0.0)
    if label.position:
        centre, width = (label.position[0], label.position[1], label.position[2]), label.size or 0.0
    elif label.bearing and label.spread:
        dx, dy, dz = label.bearing
        centre, width = add_scaled((x, y, z), (dx, dy, dz), NOMINAL_METRES), label.spread * NOMINAL_METRES
    else:
        scale = NOMINAL_METRES / NOMINAL_FOCAL_PIXELS
        in_view = scale * (left + right) / 2, scale * (top + bottom) / 2, NOMINAL_METRES
        centre, width = add_scaled((x, y, z), in_view, 1), scale * (right - left)
    aspect = max(abs(bottom - top), 1) / max(abs(right - left), 1)
    return Footprint(centre, add_scaled((x, y, z), centre, -1), width * math.sqrt(aspect), colours, quality)
