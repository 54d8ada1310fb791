"""The image embedder: a model that puts crops and texts in one space."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import platformdirs
from numpy.typing import NDArray

from waylog.errors import UnavailableError, needs_extra
from waylog.models.embedding import quantise
from waylog.models.hub import cached_folder, may_be_on_hub

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_IMAGE_EMBEDDER = "google/siglip-base-patch16-224"
PROMPT = "a photo of {}"
REFERENCE_WORDS = Path(__file__).with_name("reference_words.txt")
"""Everyday things and backgrounds, one to a line. They are what else a crop might be of."""
COLOURS = "black", "blue", "brown", "gray", "green", "orange", "pink", "purple", "red", "white", "yellow"
BATCH_SIZE = 8

logger = logging.getLogger(__name__)


class References(NamedTuple):
    """The vectors of the texts that a query is compared with."""

    words: list[bytes]
    colours: list[bytes]
    """In the order of `COLOURS`."""


class ImageEmbedder:
    """An image and text model by name. Its vectors have a signed byte for each dimension.

    Each half is loaded by its first use.
    """

    def __init__(self, name: str) -> None:
        self.name, self._lock = name, RLock()
        self.embed_text = lru_cache(maxsize=1024)(self._embed_text)

    def load(self) -> None:
        """Download the model if need be, and prepare all that a perceiver and a later search will use."""
        with self._lock:
            _ = self._encoder, self.references

    def embed_pictures(self, pictures: "Sequence[Image]") -> list[bytes]:
        """Return each picture's vector."""
        batches = (pictures[start : start + BATCH_SIZE] for start in range(0, len(pictures), BATCH_SIZE))
        with self._lock:
            return [vector for batch in batches for vector in quantise(self._encoder.embed_pictures(batch))]

    def check_is_here(self) -> Path:
        """Return the model's folder, or raise `UnavailableError`. A search downloads nothing."""
        if folder := cached_folder(self.name):
            return folder
        if may_be_on_hub(self.name):
            raise UnavailableError(
                f"The model {self.name} is not on this machine, or is damaged. "
                f"`waylog download {self.name}` fetches it, unless it is a folder of your own."
            )
        raise UnavailableError(
            f"The model's folder {self.name} is not there, and a folder is known by its path. Put it back, "
            "or a link to it, or embed the frames anew with "
            "`waylog perceive --into SCOPE --image-embedder FOLDER`."
        )

    @cached_property
    def references(self) -> References:
        """The vector of each reference word. They take a minute on a CPU, so the user's cache keeps them."""
        words = [*REFERENCE_WORDS.read_text().splitlines(), *(f"a {colour} object" for colour in COLOURS)]
        weights = [
            (path.resolve(), path.stat().st_mtime)
            for path in sorted(self.check_is_here().glob("*.safetensors"))
        ]
        key = hashlib.sha256(repr((weights, PROMPT, words)).encode()).hexdigest()[:24]
        path = platformdirs.user_cache_path("waylog") / f"references-{key}.npy"
        try:
            vectors: NDArray[np.int8] = np.load(path)
        except (OSError, ValueError, EOFError):
            logger.info("Embedding %d reference words with %s, once.", len(words), self.name)
            vectors = np.array([np.frombuffer(vector, np.int8) for vector in self._embed_texts(words)])
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(path, vectors)
        rows = [vector.tobytes() for vector in vectors]
        return References(rows[: -len(COLOURS)], rows[-len(COLOURS) :])

    def _embed_text(self, text: str) -> bytes:
        return self._embed_texts([text])[0]

    def _embed_texts(self, texts: Sequence[str]) -> list[bytes]:
        prompts = [PROMPT.format(text) for text in texts]
        batches = (prompts[start : start + BATCH_SIZE] for start in range(0, len(prompts), BATCH_SIZE))
        with self._lock:
            return [vector for batch in batches for vector in quantise(self._text_encoder.embed_texts(batch))]

    @cached_property
    def _encoder(self) -> Any:
        """The whole model, under torch."""
        with needs_extra("models", f"The image embedder {self.name}"):
            from waylog.models.dual_encoder import DualEncoder
        return DualEncoder(self.name)

    @cached_property
    def _text_encoder(self) -> Any:
        """The quickest way to the text half."""
        from safetensors import SafetensorError

        from waylog.models.siglip_text import SiglipText, is_siglip

        folder = self.check_is_here()
        try:
            return SiglipText(folder) if is_siglip(folder) else self._encoder
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise UnavailableError(f"Cannot load the model {self.name} from {folder}: {error}") from error
