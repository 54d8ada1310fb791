"""A shell game seen from the side: a ball is covered, and three like cups are shuffled."""

import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from waylog.errors import needs_extra
from waylog.evaluation.clips.renderer import (
    HEIGHT,
    HUES,
    WIDTH,
    Pixels,
    Renderer,
    draw_disc,
    draw_polygon,
    draw_rectangle,
    ease_in_out,
    shaded,
)
from waylog.perception.tracking.boxes import Rect

with needs_extra("vision", "Rendering clips"):
    import av

FRAME_RATE = 30
ROW = ("left", "middle", "right")
CUP_DOWN_FRAME, SHUFFLE_START_FRAME, REST_FRAMES = 8, 20, 12
"""The frames at which the cup is down and the shuffle starts, and how many follow its end."""


class ShuffleMove(NamedTuple):
    start: float
    frames: int
    order: tuple[int, ...]
    """The cup in each place before it."""
    places: tuple[int, int]
    swaps: bool
    """Or else the two cups only meet, and go back."""
    arc: float
    screened: bool


class ShellGame:
    """Plain cups pass round each other. Hard ones pass in one line or feint, and a hand hides them whole."""

    def __init__(self, seed: str, *, hard: bool, screened: bool = False) -> None:
        chance = random.Random(seed)
        self._stage = stage = Renderer(chance)
        self._colours = chance.sample(list(HUES), 2)
        self._cup, self._ball, self._screen = *map(stage.paint, self._colours), stage.dull()
        self._width, self._height = chance.uniform(30, 40), chance.uniform(42, 54)
        self._spacing, self._floor = chance.uniform(68, 92), chance.uniform(128, 142)
        self._target, self._moves = chance.randrange(3), list[ShuffleMove]()
        order, start, pace = [0, 1, 2], float(SHUFFLE_START_FRAME), chance.uniform(9, 15)
        for number in range(chance.randint(3, 4)):
            a, b = chance.sample(range(3), 2)
            frames, hides = round(pace * math.sqrt(abs(a - b))), screened and number == 1
            swaps = chance.random() > (0.5 if hides else 0.25 if hard and number else 0)
            arc = 0 if hard and (number == 0 or chance.random() < 0.6) else chance.uniform(0.25, 0.45)
            frames = frames if swaps else round(1.3 * frames)  # So that it takes no more force than a swap.
            start += 3 * hides
            self._moves.append(
                ShuffleMove(start, frames, tuple(order), (a, b), swaps, arc * self._height, hides)
            )
            if swaps:
                order[a], order[b] = order[b], order[a]
            start += frames + chance.randint(0, 3) + 3 * hides
        self.length, self.answer = round(start) + REST_FRAMES, ROW[order.index(self._target)]
        speed = chance.choice((-1, 1)) * chance.uniform(11, 18)
        size, height = (0.85 * self._width, 0.62) if hard else (0.5 * self._width, 1.3)
        self._hand = (
            chance.uniform(SHUFFLE_START_FRAME + 8, start - 10),
            speed,
            size,
            self._floor - height * self._height,
        )

    @property
    def task(self) -> dict[str, Any]:
        """All that Waylog is told: the colours, by name."""
        cup, ball = self._colours
        cups = [{"name": f"cup {n}", "kind": "cup", "colour": cup, "holds": "covered_by"} for n in (1, 2, 3)]
        watch = {"things": [*cups, {"name": "ball", "colour": ball}], "row": ROW}
        goals = [{"goal": "g1", "fact": ["found", "ball"]}]
        return {"task": "shells", "goals": goals, "watch": [watch], "waits": True}

    def frames(self) -> Iterator[Pixels]:
        return (self._stage.shoot(frame, self._draw) for frame in range(self.length))

    def save(self, path: Path) -> None:
        with av.open(path, "w") as video:
            stream = video.add_stream(
                "libx264", FRAME_RATE, {"preset": "ultrafast", "crf": "23", "threads": "1"}
            )
            stream.width, stream.height = WIDTH, HEIGHT
            for pixels in self.frames():
                video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            video.mux(stream.encode())

    def target_at(self, frame: float) -> Rect:
        return self._cups(frame)[self._target]

    def place_of(self, x: float) -> str:
        return ROW[min(range(3), key=lambda place: abs(self._x(place) - x))]

    def _x(self, place: int) -> float:
        return WIDTH / 2 + (place - 1) * self._spacing

    def _cups(self, frame: float) -> list[Rect]:
        move = next((each for each in reversed(self._moves) if each.start <= frame), self._moves[0])
        feet = {cup: (self._x(place), self._floor) for place, cup in enumerate(move.order)}
        share = min(max((frame - move.start) / move.frames, 0), 1)
        gap = self._spacing * abs(move.places[0] - move.places[1])
        way = (
            ease_in_out(share)
            if move.swaps
            else (0.5 - 0.3 * self._width / gap) * math.sin(math.pi * share) ** 2
        )
        for (here, there), side in zip((move.places, move.places[::-1]), (1, -1), strict=True):
            x = self._x(here) + way * (self._x(there) - self._x(here))
            feet[move.order[here]] = x, self._floor + side * move.arc * math.sin(math.pi * way)
        x, y = feet[self._target]
        feet[self._target] = x, y - 36 * (1 - ease_in_out((frame - 2) / (CUP_DOWN_FRAME - 2)))
        boxes = []
        for x, y in (feet[cup] for cup in range(3)):
            scale = 1 + max(y - self._floor, -20 * (frame > CUP_DOWN_FRAME)) / 250
            boxes.append(
                Rect(x - scale * self._width / 2, y - scale * self._height, x + scale * self._width / 2, y)
            )
        return boxes

    def _draw(self, picture: Pixels, frame: float) -> None:
        if frame < CUP_DOWN_FRAME:
            draw_disc(picture, (self._x(self._target), self._floor - 9), 8, self._ball)
        for left, top, right, bottom in sorted(self._cups(frame), key=lambda box: box.bottom):
            step = 0.15 * (right - left)
            draw_polygon(
                picture, [(left + step, top), (right - step, top), (right, bottom), (left, bottom)], self._cup
            )
            side = [(right - 2 * step, top), (right - step, top), (right, bottom), (right - step, bottom)]
            draw_polygon(picture, side, shaded(self._cup, 0.88))
        for move in self._moves:
            if move.screened and move.start - 3 <= frame <= move.start + move.frames + 3:
                left, right = sorted(map(self._x, move.places))
                draw_rectangle(picture, left - 26, 30, right + 26, HEIGHT, self._screen)
        passes, speed, size, y = self._hand
        self._stage.hand(picture, (WIDTH / 2 + speed * (frame - passes), y), size)
