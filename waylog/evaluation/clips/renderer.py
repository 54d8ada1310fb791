"""A seeded backdrop and camera, and the shapes that stand before them."""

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
    def __init__(self, chance: random.Random) -> None:
        self._chance, self._noise = chance, np.random.default_rng(chance.getrandbits(32))
        self._skin, self._softness = chance.choice(SKIN_COLOURS), chance.uniform(0.3, 1.1)
        self._shutter, self._flicker = chance.uniform(0.2, 0.9), chance.uniform(0, 0.06)
        self._grain = self._noise.normal(0, chance.uniform(1, 5), (2 * HEIGHT, WIDTH, 3)).astype(np.int16)
        backdrop = np.full((HEIGHT, WIDTH, 3), self.dull(), np.uint8)
        for _ in range(chance.randint(4, 14)):
            x, y = chance.randrange(WIDTH), chance.randrange(HEIGHT)
            cv2.rectangle(backdrop, (x, y, chance.randint(8, 120), chance.randint(4, 70)), self.dull(), -1)
        texture = cv2.resize(self._noise.normal(0, 7, (18, 32, 1)), (WIDTH, HEIGHT))
        self._backdrop = (backdrop + texture[..., None]).clip(0, 255).astype(np.uint8)

    def paint(self, name: ColourName) -> Rgb:
        between = self._chance.uniform
        return _rgb(HUES[name] + between(-6, 6), between(0.75, 0.95), between(0.72, 0.95))

    def dull(self) -> Rgb:
        between = self._chance.uniform
        return _rgb(between(0, 360), between(0, 0.3), between(0.25, 0.92))

    def shoot(self, frame: float, draw: Callable[[Pixels, float], None]) -> Pixels:
        """`draw` is called at several moments of the exposure, which blurs what moves."""
        total = np.zeros((HEIGHT, WIDTH, 3), np.int16)
        for moment in np.linspace(frame - self._shutter, frame, MOTION_BLUR_SAMPLES):
            draw(picture := self._backdrop.copy(), float(moment))
            total += picture
        top, light = self._noise.integers(HEIGHT), 1 + self._flicker * np.sin(frame / 5)
        total += MOTION_BLUR_SAMPLES * self._grain[top : top + HEIGHT]
        return cv2.GaussianBlur(
            cv2.convertScaleAbs(total, alpha=light / MOTION_BLUR_SAMPLES), (5, 5), self._softness
        )

    def hand(self, picture: Pixels, palm: PixelPoint, size: float) -> None:
        """It reaches in from the top."""
        x, y = palm
        draw_polygon(
            picture,
            [(x - size / 2, -9), (x + size, -9), (x + 0.6 * size, y), (x - 0.6 * size, y)],
            self._skin,
        )
        draw_disc(picture, palm, size, self._skin)
        for finger in (-0.75, -0.25, 0.25, 0.75):
            tip = round(x + 1.1 * finger * size), round(y + 1.6 * size)
            cv2.line(
                picture, (round(x + finger * size), round(y)), tip, self._skin, round(size / 2.6), cv2.LINE_AA
            )


def draw_polygon(picture: Pixels, corners: Sequence[PixelPoint], paint: Rgb) -> None:
    cv2.fillConvexPoly(picture, np.rint(np.multiply(corners, 16)).astype(np.int32), paint, cv2.LINE_AA, 4)


def draw_rectangle(picture: Pixels, left: float, top: float, right: float, bottom: float, paint: Rgb) -> None:
    draw_polygon(picture, [(left, top), (right, top), (right, bottom), (left, bottom)], paint)


def draw_disc(picture: Pixels, centre: PixelPoint, radius: float, paint: Rgb) -> None:
    x, y = centre
    cv2.circle(picture, (round(16 * x), round(16 * y)), round(16 * radius), paint, -1, cv2.LINE_AA, 4)


def shaded(paint: Rgb, light: float) -> Rgb:
    return tuple(light * each for each in paint)


def ease_in_out(share: float) -> float:
    return float(1 - np.cos(np.pi * min(max(share, 0), 1))) / 2


def _rgb(hue: float, saturation: float, value: float) -> Rgb:
    return tuple(255 * each for each in colorsys.hsv_to_rgb(hue % 360 / 360, saturation, value))
