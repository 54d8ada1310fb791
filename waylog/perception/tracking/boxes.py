"""Axis-aligned boxes in a picture."""

from collections.abc import Sequence
from typing import NamedTuple

from typing_extensions import Self


class Rect(NamedTuple):
    """An axis-aligned box in a picture, in pixels."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, centre: Sequence[float], width: float, height: float) -> Self:
        """Make a box of the given size around a centre."""
        x, y = centre
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def slices(self) -> tuple[slice, slice]:
        """The row and column slices that cut the box out of an image array."""
        left, top, right, bottom = (max(0, round(edge)) for edge in self)
        return slice(top, bottom), slice(left, right)

    def scaled(self, factor: float) -> "Rect":
        """Return the box as it would be in a picture that is resized by `factor`."""
        return Rect(*(factor * edge for edge in self))

    def grown(self, factor: float) -> "Rect":
        """Return the box resized by `factor` about its own centre."""
        return Rect.around(self.centre, factor * self.width, factor * self.height)

    def intersection(self, other: "Rect") -> "Rect":
        """Return the overlap of two boxes, which has no area if they are apart."""
        return Rect(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def fraction_inside(self, other: "Rect") -> float:
        """Return the share of this box's area that lies in the other."""
        return min(1.0, self.intersection(other).area / self.area)
