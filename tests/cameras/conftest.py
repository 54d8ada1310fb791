import io
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from waylog.models import vision
from waylog.models.vision_types import ModelDetection


class RedFinder:
    """A detector of the generated bags' ball, which looks at the pixels alone."""

    def __init__(self, name, endpoint=None):
        self.name = name

    def detect(self, pictures):
        found = []
        for pixels in map(np.asarray, pictures):
            rows, columns = np.nonzero((pixels[..., 0] > 150) & (pixels[..., 1] < 110))
            box = (
                [float(each) for each in (columns.min(), rows.min(), columns.max(), rows.max())]
                if len(rows)
                else None
            )
            found.append([ModelDetection("red ball", 0.9, box)] if box else [])
        return found

    def caption(self, pictures):
        return [f"A room, as {self.name} sees it."] * len(pictures)


class WordFinder(RedFinder):
    """One that takes a vocabulary, and calls the ball by the first word in the alphabet."""

    def with_vocabulary(self, vocabulary):
        def detect(pictures):
            return [
                [ball._replace(text=min(vocabulary)) for ball in found] for found in self.detect(pictures)
            ]

        return SimpleNamespace(detect=detect)


@pytest.fixture
def finder(monkeypatch):
    """Any model's name now gives a `RedFinder`, and "owl" a `WordFinder`."""
    monkeypatch.setattr(
        vision, "_model_class", lambda name, for_boxes: WordFinder if name == "owl" else RedFinder
    )
    return RedFinder


def encoded(pixels, kind="PNG"):
    Image.fromarray(np.asarray(pixels)).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def decoded(data):
    return np.asarray(Image.open(io.BytesIO(data)))
