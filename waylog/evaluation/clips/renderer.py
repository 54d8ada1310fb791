"""Draws the frames of generated clips: a seeded backdrop and camera, and simple shapes."""

import colorsys
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waylog.errors import needs_extra
from waylog.schemas.watches import ColourName

with needs_extra("vision", "Rendering clips"):
    import cv2

Pixels = NDArray[Any]
Rgb = tuple[float, ...]
PixelPoint = tuple[float, float]

WIDTH, HEIGHT = 320, 180
HUES: dict[ColourName, int] = {
    "red": 356,
    "orange": 29,
    "yellow": 56,
    "green": 125,
    "cyan": 183,
    "blue": 224,
    "purple": 276,
    "pink": 320,
}
SKIN_COLOURS = ((241, 194, 167), (224, 172, 140), (190, 134, 100), (141, 95, 70), (96, 66, 52))
MOTION_BLUR_SAMPLES = 3


class Renderer:
    """A simulated camera before a random backdrop, with motion blur, flicker, noise and soft focus."""

    def __init__(self, rng: random.Random) -> None:
        self._rng, self._noise = rng, np.random.default_rng(rng.getrandbits(32))
        self._skin, self._blur_sigma = rng.choice(SKIN_COLOURS), rng.uniform(0.3, 1.1)
        self._shutter, self._flicker = rng.uniform(0.2, 0.9), rng.uniform(0, 0.06)
        self._grain = self._noise.normal(0, rng.uniform(1, 5), (2 * HEIGHT, WIDTH, 3)).astype(np.int16)
        backdrop = np.full((HEIGHT, WIDTH, 3), self.dull_colour(), np.uint8)
        for _ in range(rng.randint(4, 14)):
            x, y = rng.randrange(WIDTH), rng.randrange(HEIGHT)
            cv2.rectangle(backdrop, (x, y, rng.randint(8, 120), rng.randint(4, 70)), self.dull_colour(), -1)
        texture = cv2.resize(self._noise.normal(0, 7, (18, 32, 1)), (WIDTH, HEIGHT))
        self._backdrop = (backdrop + texture[..., None]).clip(0, 255).astype(np.uint8)

    def vivid_colour(self, name: ColourName) -> Rgb:
        """Return a random saturated shade of a named colour."""
        uniform = self._rng.uniform
        return _rgb(HUES[name] + uniform(-6, 6), uniform(0.75, 0.95), uniform(0.72, 0.95))

    def dull_colour(self) -> Rgb:
        """Return a random unsaturated colour, for what is not tracked."""
        uniform = self._rng.uniform
        return _rgb(uniform(0, 360), uniform(0, 0.3), uniform(0.25, 0.92))

    def render(self, frame: float, draw: Callable[[Pixels, float], None]) -> Pixels:
        """Return the pixels of one frame, with `draw` painting the scene over the backdrop.

        `draw` is called at several moments of the exposure, which blurs what moves.
        """
        total = np.zeros((HEIGHT, WIDTH, 3), np.int16)
        for moment in np.linspace(frame - self._shutter, frame, MOTION_BLUR_SAMPLES):
            draw(picture := self._backdrop.copy(), float(moment))
            total += picture
        top, light = self._noise.integers(HEIGHT), 1 + self._flicker * np.sin(frame / 5)
        total += MOTION_BLUR_SAMPLES * self._grain[top : top + HEIGHT]
        exposed = cv2.convertScaleAbs(total, alpha=light / MOTION_BLUR_SAMPLES)
        return cv2.GaussianBlur(exposed, (5, 5), self._blur_sigma)

    def draw_hand(self, picture: Pixels, palm: PixelPoint, size: float) -> None:
        """Draw a hand that reaches in from the top of the picture."""
        x, y = palm
        forearm = [(x - size / 2, -9), (x + size, -9), (x + 0.6 * size, y), (x - 0.6 * size, y)]
        draw_polygon(picture, forearm, self._skin)
        draw_disc(picture, palm, size, self._skin)
        for finger in (-0.75, -0.25, 0.25, 0.75):
            tip = round(x + 1.1 * finger * size), round(y + 1.6 * size)
            knuckle = round(x + finger * size), round(y)
            cv2.line(picture, knuckle, tip, self._skin, round(size / 2.6), cv2.LINE_AA)


def draw_polygon(picture: Pixels, corners: Sequence[PixelPoint], colour: Rgb) -> None:
    """Fill a convex polygon, anti-aliased and to a sixteenth of a pixel."""
    cv2.fillConvexPoly(picture, np.rint(np.multiply(corners, 16)).astype(np.int32), colour, cv2.LINE_AA, 4)


def draw_rectangle(
    picture: Pixels, left: float, top: float, right: float, bottom: float, colour: Rgb
) -> None:
    draw_polygon(picture, [(left, top), (right, top), (right, bottom), (left, bottom)], colour)


def draw_disc(picture: Pixels, centre: PixelPoint, radius: float, colour: Rgb) -> None:
    """Fill a circle, anti-aliased and to a sixteenth of a pixel."""
    x, y = centre
    cv2.circle(picture, (round(16 * x), round(16 * y)), round(16 * radius), colour, -1, cv2.LINE_AA, 4)


def shaded(colour: Rgb, light: float) -> Rgb:
    """Return a colour with its brightness multiplied by `light`."""
    return tuple(light * channel for channel in colour)


def ease_in_out(share: float) -> float:
    """Return how far along a motion is, from 0 to 1, after a share of its time, by cosine easing."""
    return float(1 - np.cos(np.pi * min(max(share, 0), 1))) / 2


def _rgb(hue: float, saturation: float, value: float) -> Rgb:
    """Convert a hue in degrees, a saturation and a value to RGB from 0 to 255."""
    return tuple(255 * channel for channel in colorsys.hsv_to_rgb(hue % 360 / 360, saturation, value))
