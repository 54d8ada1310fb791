"""Blocks and bowls seen from above, and a hand that moves them while the camera runs."""

import random
from collections.abc import Callable, Iterator
from math import dist
from typing import Any

from waylog.evaluation.clips.renderer import (
    HEIGHT,
    HUES,
    WIDTH,
    PixelPoint,
    Pixels,
    Renderer,
    draw_disc,
    draw_rectangle,
    ease_in_out,
    shaded,
)
from waylog.perception import pictures
from waylog.schemas.watches import ColourName

FRAME_RATE = 15
BOWL_RADIUS = 31
BOWL_SLOTS = ((-11, -8), (11, -8), (0, 12))
JsonFrame = dict[str, Any]


class RenderedTable:
    """Each action returns its frames, as events."""

    def __init__(self, seed: str, blocks: int, bowls: int) -> None:
        self.chance = chance = random.Random(seed)
        self._stage = stage = Renderer(chance)
        colours = chance.sample(list(HUES), blocks + bowls)
        kinds = ["block"] * blocks + ["bowl"] * bowls
        self._colours: dict[str, ColourName] = {
            f"{c} {kind}": c for c, kind in zip(colours, kinds, strict=True)
        }
        self.blocks, self.bowls = list(self._colours)[:blocks], list(self._colours)[blocks:]
        self._paints = {name: stage.paint(colour) for name, colour in self._colours.items()}
        self._half, self._pace, self._curtain = chance.uniform(7, 9), chance.uniform(6, 11), stage.dull()
        self.at: dict[str, PixelPoint] = {}
        self.inside: dict[str, str] = {}
        self._count = 0

    @property
    def time(self) -> float:
        return round(self._count / FRAME_RATE, 6)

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

    def free_spot(self, name: str, right: float = WIDTH) -> PixelPoint:
        edge = self._reach(name) + 4
        while True:
            spot = self.chance.uniform(edge, right - edge), self.chance.uniform(edge, HEIGHT - edge)
            if all(dist(spot, self.at[other]) > edge + self._reach(other) for other in self.at):
                return spot

    def rest(self, frames: int = 10) -> list[JsonFrame]:
        return list(self._film(frames, lambda picture, share: self._draw(picture, self.at)))

    def put_in(self, block: str, bowl: str) -> list[JsonFrame]:
        x, y = self.at[bowl]
        seats = [(x + across, y + down) for across, down in BOWL_SLOTS]
        frames = self.carry(
            block, max(seats, key=lambda seat: min(dist(seat, self.at[b]) for b in self.blocks))
        )
        self.inside[block] = bowl
        return frames

    def carry(self, name: str, to: PixelPoint) -> list[JsonFrame]:
        """The hand hides most of a block on its way, and whatever it passes."""
        self.inside.pop(name, None)
        before, (x, y) = dict(self.at), self.at[name]
        moved = [name, *(block for block, bowl in self.inside.items() if bowl == name)]

        def after(share: float) -> dict[str, PixelPoint]:
            dx, dy = (to[0] - x) * ease_in_out(share), (to[1] - y) * ease_in_out(share)
            return before | {each: (before[each][0] + dx, before[each][1] + dy) for each in moved}

        def draw(picture: Pixels, share: float) -> None:
            self._draw(picture, at := after(share), last=name)
            self._stage.hand(picture, (at[name][0], at[name][1] - self._reach(name) - 4), 11)

        frames = list(self._film(round(self._pace), draw))
        self.at = after(1)
        return frames + self.rest()

    def pass_hand(self) -> list[JsonFrame]:
        def draw(picture: Pixels, share: float) -> None:
            self._draw(picture, self.at)
            self._stage.hand(picture, (share * (WIDTH + 60) - 30, 0.6 * HEIGHT), 22)

        return list(self._film(round(self._pace), draw))

    def rearrange(self) -> list[JsonFrame]:
        """Behind a curtain the bowls are emptied, and everything gets a new place."""
        frames = list(
            self._film(9, lambda picture, share: draw_rectangle(picture, 0, 0, WIDTH, HEIGHT, self._curtain))
        )
        self.scatter()
        return frames + self.rest()

    def _reach(self, name: str) -> float:
        return BOWL_RADIUS if name in self.bowls else 1.4 * self._half

    def _film(self, frames: int, draw: Callable[[Pixels, float], None]) -> Iterator[JsonFrame]:
        start = self._count
        for _ in range(frames):
            pixels = self._stage.shoot(
                self._count, lambda picture, now: draw(picture, (now - start + 1) / frames)
            )
            yield {
                "type": "frame",
                "time": self.time,
                "image": pictures.encode_jpeg(pictures.from_array(pixels)),
            }
            self._count += 1

    def _draw(self, picture: Pixels, at: dict[str, PixelPoint], last: str | None = None) -> None:
        for name in self.bowls:
            draw_disc(picture, at[name], BOWL_RADIUS, self._paints[name])
            draw_disc(picture, at[name], 0.8 * BOWL_RADIUS, shaded(self._paints[name], 0.9))
        for name in sorted(self.blocks, key=lambda name: name == last):
            (x, y), half = at[name], self._half
            draw_rectangle(picture, x - half, y - half, x + half, y + half, self._paints[name])
