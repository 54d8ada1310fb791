"""Blocks and bowls seen from above, and a hand that moves them while the camera runs."""

import random
from collections.abc import Callable, Iterator
from math import dist
from typing import Any

from waylog.evaluation.clips.stage import (
    HEIGHT,
    HUES,
    WIDTH,
    Pixels,
    Point,
    Stage,
    disc,
    eased,
    rectangle,
    shaded,
)
from waylog.perception import pictures
from waylog.schemas.watches import ColourName

RATE = 15
BOWL_RADIUS = 31
SEATS = ((-11, -8), (11, -8), (0, 12))
Frame = dict[str, Any]


class Table:
    """Each action returns its frames, as events."""

    def __init__(self, seed: str, blocks: int, bowls: int) -> None:
        self.chance = chance = random.Random(seed)
        self._stage = stage = Stage(chance)
        colours = chance.sample(list(HUES), blocks + bowls)
        kinds = ["block"] * blocks + ["bowl"] * bowls
        self._colours: dict[str, ColourName] = {
            f"{c} {kind}": c for c, kind in zip(colours, kinds, strict=True)
        }
        self.blocks, self.bowls = list(self._colours)[:blocks], list(self._colours)[blocks:]
        self._paints = {name: stage.paint(colour) for name, colour in self._colours.items()}
        self._half, self._pace, self._curtain = chance.uniform(7, 9), chance.uniform(6, 11), stage.dull()
        self.at: dict[str, Point] = {}
        self.inside: dict[str, str] = {}
        self._count = 0

    @property
    def time(self) -> float:
        return round(self._count / RATE, 6)

    @property
    def things(self) -> list[dict[str, Any]]:
        """All that Waylog is told: the colours, by name."""
        return [
            {"name": name, "colour": colour, "holds": "inside" if name in self.bowls else None}
            for name, colour in self._colours.items()
        ]

    def scatter(self, right: float = WIDTH) -> None:
        self.at, self.inside = {}, {}
        for name in [*self.bowls, *self.blocks]:
            self.at[name] = self.free_spot(name, right)

    def free_spot(self, name: str, right: float = WIDTH) -> Point:
        edge = self._reach(name) + 4
        while True:
            spot = self.chance.uniform(edge, right - edge), self.chance.uniform(edge, HEIGHT - edge)
            if all(dist(spot, self.at[other]) > edge + self._reach(other) for other in self.at):
                return spot

    def rest(self, frames: int = 10) -> list[Frame]:
        return list(self._film(frames, lambda picture, share: self._draw(picture, self.at)))

    def put_in(self, block: str, bowl: str) -> list[Frame]:
        x, y = self.at[bowl]
        seats = [(x + across, y + down) for across, down in SEATS]
        frames = self.carry(
            block, max(seats, key=lambda seat: min(dist(seat, self.at[b]) for b in self.blocks))
        )
        self.inside[block] = bowl
        return frames

    def carry(self, name: str, to: Point) -> list[Frame]:
        """The hand hides most of a block on its way, and whatever it passes."""
        self.inside.pop(name, None)
        before, (x, y) = dict(self.at), self.at[name]
        moved = [name, *(block for block, bowl in self.inside.items() if bowl == name)]

        def after(share: float) -> dict[str, Point]:
            dx, dy = (to[0] - x) * eased(share), (to[1] - y) * eased(share)
            return before | {each: (before[each][0] + dx, before[each][1] + dy) for each in moved}

        def draw(picture: Pixels, share: float) -> None:
            self._draw(picture, at := after(share), last=name)
            self._stage.hand(picture, (at[name][0], at[name][1] - self._reach(name) - 4), 11)

        frames = list(self._film(round(self._pace), draw))
        self.at = after(1)
        return frames + self.rest()

    def pass_hand(self) -> list[Frame]:
        def draw(picture: Pixels, share: float) -> None:
            self._draw(picture, self.at)
            self._stage.hand(picture, (share * (WIDTH + 60) - 30, 0.6 * HEIGHT), 22)

        return list(self._film(round(self._pace), draw))

    def rearrange(self) -> list[Frame]:
        """Behind a curtain the bowls are emptied, and everything gets a new place."""
        frames = list(
            self._film(9, lambda picture, share: rectangle(picture, 0, 0, WIDTH, HEIGHT, self._curtain))
        )
        self.scatter()
        return frames + self.rest()

    def _reach(self, name: str) -> float:
        return BOWL_RADIUS if name in self.bowls else 1.4 * self._half

    def _film(self, frames: int, draw: Callable[[Pixels, float], None]) -> Iterator[Frame]:
        start = self._count
        for _ in range(frames):
            pixels = self._stage.shoot(
                self._count, lambda picture, now: draw(picture, (now - start + 1) / frames)
            )
            yield {"type": "frame", "time": self.time, "image": pictures.jpeg(pictures.of_pixels(pixels))}
            self._count += 1

    def _draw(self, picture: Pixels, at: dict[str, Point], last: str | None = None) -> None:
        for name in self.bowls:
            disc(picture, at[name], BOWL_RADIUS, self._paints[name])
            disc(picture, at[name], 0.8 * BOWL_RADIUS, shaded(self._paints[name], 0.9))
        for name in sorted(self.blocks, key=lambda name: name == last):
            (x, y), half = at[name], self._half
            rectangle(picture, x - half, y - half, x + half, y + half, self._paints[name])
