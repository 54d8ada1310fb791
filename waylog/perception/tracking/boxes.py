"""Boxes as left, top, right and bottom."""

from collections.abc import Sequence
from typing import NamedTuple, Self


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, centre: Sequence[float], width: float, height: float) -> Self:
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
    def pixels(self) -> tuple[slice, slice]:
        left, top, right, bottom = (max(0, round(each)) for each in self)
        return slice(top, bottom), slice(left, right)

    def scaled(self, factor: float) -> "Rect":
        return Rect(*(factor * each for each in self))

    def grown(self, factor: float) -> "Rect":
        return Rect.around(self.centre, factor * self.width, factor * self.height)

    def meet(self, other: "Rect") -> "Rect":
        return Rect(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def fraction_inside(self, other: "Rect") -> float:
        return min(1.0, self.meet(other).area / self.area)
