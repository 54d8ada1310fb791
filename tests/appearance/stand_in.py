"""A stand-in for an image and text model. It knows the colours and the two shapes of the rendered scenes."""

import hashlib
import json
import sys
from functools import cache
from types import SimpleNamespace

import numpy as np
from safetensors.numpy import save_file

from tests.appearance.scenes import PALETTE, palette_indices
from waylog.models.hub import model_folder

DIMENSIONS = 128
SQUARE_FILL = 0.93
"""A square fills its bounding box, and a disc about four fifths of it."""


@cache
def direction(word, dimensions):
    """Unrelated words are nearly at right angles."""
    return np.frombuffer(hashlib.shake_128(word.encode()).digest(dimensions), np.int8) / 128


class Encoders:
    """Gives a text the sum of its words' directions, and a picture those of the words for what it shows."""

    def __init__(self, name):
        self._dimensions = json.loads((model_folder(name) / "config.json").read_text())["dimensions"]

    def embed_texts(self, texts):
        words = (set(text.lower().split()) - {"a", "photo", "of", "the", "object"} for text in texts)
        return np.array([self._sum(dict.fromkeys(sorted(each) or ["thing"], 1)) for each in words])

    def embed_pictures(self, pictures):
        return np.array([self._sum(_words_for(palette_indices(picture))) for picture in pictures])

    def _sum(self, weights):
        vector = sum(weight * direction(word, self._dimensions) for word, weight in weights.items())
        return (vector / np.linalg.norm(vector)).astype(np.float32)


def _words_for(indices):
    """Weigh the words for the thing in the middle, if all of it shows, by its share of the picture."""
    height, width = indices.shape
    blob = indices == (index := indices[height // 2, width // 2])
    if not index or blob[[0, -1]].any() or blob[:, [0, -1]].any():
        return {list(PALETTE)[indices.max()]: 0.2 * (indices > 0).mean(), "wall": 1}
    fill = blob.sum() / blob.any(axis=0).sum() / blob.any(axis=1).sum()
    shape = "box" if fill > SQUARE_FILL else "ball"
    return {"wall": 0.1, list(PALETTE)[index]: blob.mean(), shape: blob.mean()}


def write_model(folder, dimensions=DIMENSIONS):
    """Return the name of a new stand-in model, which is its folder."""
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"model_type": "stand-in", "dimensions": dimensions}))
    save_file({"weights": np.zeros(dimensions)}, folder / "model.safetensors")
    return str(folder)


def install(monkeypatch, cache_folder):
    """Put the stand-in where the encoders that need torch are, and keep its files out of the user's cache."""
    monkeypatch.setitem(sys.modules, "waylog.models.dual_encoder", SimpleNamespace(DualEncoder=Encoders))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: cache_folder)
