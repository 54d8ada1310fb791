"""Blocks and bowls seen from above, and a hand that moves them while the camera runs."""

import random
from collections.abc import Callable
from math import dist
from typing import Any

from waylog.evaluation.clips import renderer
from waylog.evaluation.clips.renderer import HEIGHT, HUES, WIDTH, PixelPoint, Pixels, Renderer, ease_in_out
from waylog.perception import pictures

FRAME_RATE = 15
BOWL_RADIUS = 31
BOWL_SLOTS = ((-11, -8), (11, -8), (0, 12))
JsonFrame = dict[str, Any]


class RenderedTable:
    """A seeded scene of blocks and bowls, whose every action returns the frame events that show it."""

    def __init__(self, seed: str, blocks: int, bowls: int) -> None:
        self.rng = rng = random.Random(seed)
        self._renderer = Renderer(rng)
        colours = rng.sample(list(HUES), blocks + bowls)
        self.blocks = [f"{colour} block" for colour in colours[:blocks]]
        self.bowls = [f"{colour} bowl" for colour in colours[blocks:]]
        self._colours = dict(zip(self.blocks + self.bowls, colours, strict=True))
        self._paints = {name: self._renderer.vivid_colour(colour) for name, colour in self._colours.items()}
        self._half_side, self._move_frames = rng.uniform(7, 9), round(rng.uniform(6, 11))
        self._curtain_colour = self._renderer.dull_colour()
        self.positions: dict[str, PixelPoint] = {}
        self.inside: dict[str, str] = {}
        """The bowl of each block that is in one."""
        self._frame_count = 0

    @property
    def time(self) -> float:
        """The time of the next frame, in seconds."""
        return round(self._frame_count / FRAME_RATE, 6)

    @property
    def targets(self) -> list[dict[str, Any]]:
        """The targets for Waylog's watch, which give only their colours by name."""
        return [
            {"name": name, "colour": colour, "holds": "inside" if name in self.bowls else None}
            for name, colour in self._colours.items()
        ]

    def scatter(self, right: float = WIDTH) -> None:
        """Empty the bowls, and give everything a random position to the left of the column `right`."""
        self.positions, self.inside = {}, {}
        for name in [*self.bowls, *self.blocks]:
            self.positions[name] = self.free_position(name, right)

    def free_position(self, name: str, right: float = WIDTH) -> PixelPoint:
        """Return a random position, left of the column `right`, at which an entity touches no other."""
        edge = self._radius(name) + 4
        while True:
            position = self.rng.uniform(edge, right - edge), self.rng.uniform(edge, HEIGHT - edge)
            others = self.positions.items()
            if all(dist(position, centre) > edge + self._radius(other) for other, centre in others):
                return position

    def rest(self, frames: int = 10) -> list[JsonFrame]:
        """Return frames in which nothing moves."""
        return self._film(frames, lambda picture, share: self._draw(picture, self.positions))

    def put_in(self, block: str, bowl: str) -> list[JsonFrame]:
        """Carry a block to the freest slot of a bowl, and return the frames."""
        x, y = self.positions[bowl]
        slots = [(x + across, y + down) for across, down in BOWL_SLOTS]
        freest = max(slots, key=lambda slot: min(dist(slot, self.positions[other]) for other in self.blocks))
        frames = self.carry(block, freest)
        self.inside[block] = bowl
        return frames

    def carry(self, name: str, to: PixelPoint) -> list[JsonFrame]:
        """Move a block, or a bowl with its contents, to a position by hand, and return the frames.

        The hand hides most of a block on its way, and whatever it passes.
        """
        self.inside.pop(name, None)
        before, (x, y) = dict(self.positions), self.positions[name]
        moved = [name, *(block for block, bowl in self.inside.items() if bowl == name)]

        def after(share: float) -> dict[str, PixelPoint]:
            dx, dy = (to[0] - x) * ease_in_out(share), (to[1] - y) * ease_in_out(share)
            return before | {entity: (before[entity][0] + dx, before[entity][1] + dy) for entity in moved}

        def draw(picture: Pixels, share: float) -> None:
            self._draw(picture, at := after(share), last=name)
            self._renderer.draw_hand(picture, (at[name][0], at[name][1] - self._radius(name) - 4), 11)

        frames = self._film(self._move_frames, draw)
        self.positions = after(1)
        return frames + self.rest()

    def pass_hand(self) -> list[JsonFrame]:
        """Return frames in which a hand sweeps across the table and moves nothing."""

        def draw(picture: Pixels, share: float) -> None:
            self._draw(picture, self.positions)
            self._renderer.draw_hand(picture, (share * (WIDTH + 60) - 30, 0.6 * HEIGHT), 22)

        return self._film(self._move_frames, draw)

    def rearrange(self) -> list[JsonFrame]:
        """Scatter everything behind a curtain, and return the frames."""
        curtain = (0, 0, WIDTH, HEIGHT, self._curtain_colour)
        frames = self._film(9, lambda picture, share: renderer.draw_rectangle(picture, *curtain))
        self.scatter()
        return frames + self.rest()

    def _radius(self, name: str) -> float:
        """Return the radius of the circle that a block or a bowl takes up, in pixels."""
        return BOWL_RADIUS if name in self.bowls else 1.4 * self._half_side

    def _film(self, frames: int, draw: Callable[[Pixels, float], None]) -> list[JsonFrame]:
        """Render the next frames as events. `draw` gets the picture and the share of the action done."""
        start, events = self._frame_count, []
        for number in range(start, start + frames):
            pixels = self._renderer.render(number, lambda picture, t: draw(picture, (t - start + 1) / frames))
            image = pictures.encode_jpeg(pictures.from_array(pixels))
            events.append({"type": "frame", "time": self.time, "image": image})
            self._frame_count += 1
        return events

    def _draw(self, picture: Pixels, at: dict[str, PixelPoint], last: str | None = None) -> None:
        """Draw the bowls and then the blocks at the given positions, with the block `last` on top."""
        for name in self.bowls:
            renderer.draw_disc(picture, at[name], BOWL_RADIUS, self._paints[name])
            renderer.draw_disc(picture, at[name], 0.8 * BOWL_RADIUS, renderer.shaded(self._paints[name], 0.9))
        for name in sorted(self.blocks, key=lambda name: name == last):
            (x, y), half = at[name], self._half_side
            renderer.draw_rectangle(picture, x - half, y - half, x + half, y + half, self._paints[name])
