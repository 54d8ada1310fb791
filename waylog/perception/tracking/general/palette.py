"""The colours that a thing has, as a histogram in Lab space."""

import numpy as np
from numpy.typing import NDArray

from waylog.perception.tracking.general.scene import Pixels, grow, to_lab
from waylog.perception.tracking.silhouette import Mask

LIGHTNESS_BINS, CHROMA_BINS = 8, 15
DISTANCE_FROM_GREY = np.hypot(*(np.indices((CHROMA_BINS, CHROMA_BINS)) - CHROMA_BINS // 2))
IS_VIVID = DISTANCE_FROM_GREY > 2.5
LIGHTINGS = 0.52, 0.64, 0.76, 0.88, 1.0, 1.15
"""Each colour is also counted at these shares of its brightness, as in shade or a brighter light."""
RARE = 0.04
"""The rarest colours, which together have this share of a thing's pixels, are not counted as its own."""


class Palette:
    """The colours of a thing, in light and shade."""

    def __init__(self, rgb: Pixels) -> None:
        """Count the colours of some pixels, with a row for each."""
        self._shares = _histogram(rgb)
        self._own = _own_bins(self._shares)

    def blend(self, rgb: Pixels, weight: float) -> None:
        """Take in the colours of more pixels. No colour is forgotten."""
        self._shares = np.maximum(self._shares, self._shares + weight * (_histogram(rgb) - self._shares))
        self._own = _own_bins(self._shares)

    @property
    def is_grey(self) -> bool:
        """Whether it has little but white, grey and black, which an arm and a room have too."""
        by_hue = self._shares.reshape(LIGHTNESS_BINS, CHROMA_BINS, CHROMA_BINS).sum(axis=0)
        return bool(by_hue[DISTANCE_FROM_GREY > 1.5].sum() < 0.2 * by_hue.sum())

    def matches(self, lab: Pixels) -> Mask:
        """Return which pixels have one of the colours."""
        return np.asarray(self._own.take(_bins(lab)))

    def likeness(self, other: "Palette") -> float:
        """Return the share of their colours that two palettes have in common."""
        common = np.minimum(self._shares, other._shares).sum()
        return float(common / max(self._shares.sum(), other._shares.sum()))


def _bins(lab: Pixels) -> NDArray[np.intp]:
    """Return each pixel's bin. Bins widen away from grey, as light changes a vivid colour more."""
    lightness = (lab[..., 0] * (LIGHTNESS_BINS / 101)).astype(int)
    chroma = (2 * np.arcsinh(lab[..., 1:] / 12) + CHROMA_BINS / 2).astype(int)
    return np.asarray((lightness * CHROMA_BINS + chroma[..., 0]) * CHROMA_BINS + chroma[..., 1])


def _histogram(rgb: Pixels) -> NDArray[np.float64]:
    """Return each bin's share of the pixels, in the lighting that gives it most."""
    lit = (to_lab(np.clip(rgb[None] * light, 0, 255).astype(np.uint8))[0] for light in LIGHTINGS)
    counts = [np.bincount(_bins(lab), minlength=LIGHTNESS_BINS * CHROMA_BINS**2) for lab in lit]
    return np.asarray(np.max(counts, axis=0) / len(rgb))


def _own_bins(histogram: NDArray[np.float64]) -> Mask:
    """Return which bins have one of the colours. A vivid one may stray into the next bin, but not to grey."""
    shares = np.sort(histogram[histogram > 0])
    least = shares[np.searchsorted(shares.cumsum(), RARE * shares.sum())]
    own = (histogram >= least).reshape(LIGHTNESS_BINS, CHROMA_BINS, CHROMA_BINS)
    return np.ravel(own | (np.array([grow(layer & IS_VIVID, 1) for layer in own]) & IS_VIVID))
