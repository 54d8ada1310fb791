"""A shell game seen from the side: a ball is covered, and three like cups are shuffled."""

import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from waylog.errors import needs_extra
from waylog.evaluation.clips import renderer
from waylog.evaluation.clips.renderer import HEIGHT, HUES, WIDTH, Pixels, Renderer, ease_in_out
from waylog.perception.tracking.boxes import Rect

with needs_extra("vision", "Rendering clips"):
    import av

FRAME_RATE = 30
ROW = ("left", "middle", "right")
CUP_DOWN_FRAME, SHUFFLE_START_FRAME, REST_FRAMES = 8, 20, 12
"""The frames at which the cup is down and the shuffle starts, and how many follow its end."""


class ShuffleMove(NamedTuple):
    """One move of a shell game, in which two cups swap places or feint to."""

    start: float
    frames: int
    order: tuple[int, ...]
    """The cup in each place before it."""
    places: tuple[int, int]
    swaps: bool
    """Or else the two cups only meet, and go back."""
    arc: float
    """How far the cups swing out of line to pass, in heights of a cup."""
    screened: bool
    """Whether a screen hides it."""


class ShellGame:
    """A seeded video of a shell game, with the true place at which the ball ends.

    Plain cups pass round each other. Hard ones pass in one line or feint, and a hand hides them whole.
    """

    def __init__(self, seed: str, *, hard: bool, screened: bool = False) -> None:
        rng = random.Random(seed)
        self._renderer = Renderer(rng)
        self._colours = rng.sample(list(HUES), 2)
        self._cup_colour, self._ball_colour = map(self._renderer.vivid_colour, self._colours)
        self._screen_colour = self._renderer.dull_colour()
        self._width, self._height = rng.uniform(30, 40), rng.uniform(42, 54)
        self._spacing, self._floor = rng.uniform(68, 92), rng.uniform(128, 142)
        self._target, self._moves = rng.randrange(3), list[ShuffleMove]()
        order, start, pace = [0, 1, 2], float(SHUFFLE_START_FRAME), rng.uniform(9, 15)
        for number in range(rng.randint(3, 4)):
            a, b = rng.sample(range(3), 2)
            frames, hides = round(pace * math.sqrt(abs(a - b))), screened and number == 1
            swaps = rng.random() > (0.5 if hides else 0.25 if hard and number else 0)
            arc = 0 if hard and (number == 0 or rng.random() < 0.6) else rng.uniform(0.25, 0.45)
            frames = frames if swaps else round(1.3 * frames)  # So that it takes no more force than a swap.
            start += 3 * hides
            self._moves.append(ShuffleMove(start, frames, tuple(order), (a, b), swaps, arc, hides))
            if swaps:
                order[a], order[b] = order[b], order[a]
            start += frames + rng.randint(0, 3) + 3 * hides
        self.length, self.answer = round(start) + REST_FRAMES, ROW[order.index(self._target)]
        speed = rng.choice((-1, 1)) * rng.uniform(11, 18)
        size, height = (0.85 * self._width, 0.62) if hard else (0.5 * self._width, 1.3)
        crossing_frame = rng.uniform(SHUFFLE_START_FRAME + 8, start - 10)
        self._hand = crossing_frame, speed, size, self._floor - height * self._height

    @property
    def task(self) -> dict[str, Any]:
        """The task that Waylog is given: to find the ball, knowing only the colours by name."""
        cup, ball = self._colours
        cups = [{"name": f"cup {n}", "kind": "cup", "colour": cup, "holds": "covered_by"} for n in (1, 2, 3)]
        watch = {"things": [*cups, {"name": "ball", "colour": ball}], "row": ROW}
        goals = [{"goal": "g1", "fact": ["found", "ball"]}]
        return {"task": "shells", "goals": goals, "watch": [watch], "waits": True}

    def frames(self) -> Iterator[Pixels]:
        """Yield the RGB pixels of each frame."""
        return (self._renderer.render(frame, self._draw) for frame in range(self.length))

    def save(self, path: Path) -> None:
        """Write the game as an H.264 video."""
        with av.open(path, "w") as video:
            options = {"preset": "ultrafast", "crf": "23", "threads": "1"}
            stream = video.add_stream("libx264", FRAME_RATE, options)
            stream.width, stream.height = WIDTH, HEIGHT
            for pixels in self.frames():
                video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            video.mux(stream.encode())

    def target_at(self, frame: float) -> Rect:
        """Return the true box of the ball's cup at a frame."""
        return self._cup_boxes(frame)[self._target]

    def place_of(self, x: float) -> str:
        """Return the name of the place in the row that is nearest to a pixel column."""
        return ROW[min(range(3), key=lambda place: abs(self._place_x(place) - x))]

    def _place_x(self, place: int) -> float:
        """Return the pixel column of a place in the row."""
        return WIDTH / 2 + (place - 1) * self._spacing

    def _cup_boxes(self, frame: float) -> list[Rect]:
        """Return the true box of each cup at a frame, which may be fractional."""
        move = next((move for move in reversed(self._moves) if move.start <= frame), self._moves[0])
        feet = {cup: (self._place_x(place), self._floor) for place, cup in enumerate(move.order)}
        share = min(max((frame - move.start) / move.frames, 0), 1)
        gap = self._spacing * abs(move.places[0] - move.places[1])
        feint = (0.5 - 0.3 * self._width / gap) * math.sin(math.pi * share) ** 2
        progress = ease_in_out(share) if move.swaps else feint
        for (here, there), side in zip((move.places, move.places[::-1]), (1, -1), strict=True):
            x = self._place_x(here) + progress * (self._place_x(there) - self._place_x(here))
            feet[move.order[here]] = (
                x,
                self._floor + side * move.arc * self._height * math.sin(math.pi * progress),
            )
        x, y = feet[self._target]
        feet[self._target] = x, y - 36 * (1 - ease_in_out((frame - 2) / (CUP_DOWN_FRAME - 2)))
        boxes = []
        for x, y in (feet[cup] for cup in range(3)):
            scale = 1 + max(y - self._floor, -20 * (frame > CUP_DOWN_FRAME)) / 250
            half_width = scale * self._width / 2
            boxes.append(Rect(x - half_width, y - scale * self._height, x + half_width, y))
        return boxes

    def _draw(self, picture: Pixels, frame: float) -> None:
        """Draw the ball, the cups, any screen and the hand as they are at a frame."""
        if frame < CUP_DOWN_FRAME:
            renderer.draw_disc(picture, (self._place_x(self._target), self._floor - 9), 8, self._ball_colour)
        for left, top, right, bottom in sorted(self._cup_boxes(frame), key=lambda box: box.bottom):
            taper = 0.15 * (right - left)
            outline = [(left + taper, top), (right - taper, top), (right, bottom), (left, bottom)]
            renderer.draw_polygon(picture, outline, self._cup_colour)
            side = [(right - 2 * taper, top), (right - taper, top), (right, bottom), (right - taper, bottom)]
            renderer.draw_polygon(picture, side, renderer.shaded(self._cup_colour, 0.88))
        for move in self._moves:
            if move.screened and move.start - 3 <= frame <= move.start + move.frames + 3:
                left, right = sorted(map(self._place_x, move.places))
                renderer.draw_rectangle(picture, left - 26, 30, right + 26, HEIGHT, self._screen_colour)
        crossing_frame, speed, size, y = self._hand
        self._renderer.draw_hand(picture, (WIDTH / 2 + speed * (frame - crossing_frame), y), size)
