"""Sentence embeddings, as the quantised vectors that the ledger stores."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waylog.errors import NotFoundError, needs_extra
from waylog.models.hub import HubModel, is_folder, model_folder

Embedder = Callable[[Sequence[str]], list[bytes]]
"""A function from texts to one vector each, with a signed byte for each dimension."""

EmbedderLookup = Callable[[str], Embedder]
"""A function from a model's name to its embedder."""

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
TOKENIZER_FILE, ONNX_FILE = "tokenizer.json", "onnx/model.onnx"
MINILM = HubModel(
    "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9", (TOKENIZER_FILE, ONNX_FILE)
)
MAX_TOKENS = 256
TOKENS_PER_BATCH = 512
THREADS = min(os.cpu_count() or 1, 8)


def quantise(vectors: NDArray[np.float32]) -> list[bytes]:
    """Scale each vector to fill the range of a signed byte, and return it as bytes."""
    scaled = vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True))
    return [row.tobytes() for row in np.rint(scaled).astype(np.int8)]


class MiniLM:
    """The default text embedder: all-MiniLM-L6-v2 under ONNX Runtime.

    It is loaded, and downloaded if need be, when the first text is embedded.
    """

    def __init__(self) -> None:
        self._load_lock = Lock()

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        """Return each text's quantised vector, which is the mean of its token states."""
        if not texts:
            return []
        with self._load_lock:
            tokenizer, session = self._tokenizer, self._session
        # Only texts of one length share a batch. Without padding, a vector is the same to the last bit
        # whatever else was embedded with it, and no work is spent on filler.
        tokens = [encoding.ids for encoding in tokenizer.encode_batch(list(texts))]
        by_length: defaultdict[int, list[int]] = defaultdict(list)
        for index, ids in enumerate(tokens):
            by_length[len(ids)].append(index)
        batches = [
            indices[start : start + TOKENS_PER_BATCH // length]
            for length, indices in sorted(by_length.items(), reverse=True)
            for start in range(0, len(indices), TOKENS_PER_BATCH // length)
        ]

        def run(batch: list[int]) -> NDArray[np.float32]:
            """Run the model on the texts at these indices, and return their token states.

            It does no more than that: after each step in numpy, a thread waits for the interpreter again.
            """
            ids = np.array([tokens[index] for index in batch], dtype=np.int64)
            mask, types = np.ones_like(ids), np.zeros_like(ids)
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
            states: NDArray[np.float32] = session.run(None, feed)[0]
            return states

        with ThreadPoolExecutor(THREADS) as pool:
            means = [states.mean(axis=1) for states in (pool.map if len(batches) > 1 else map)(run, batches)]
        vectors = dict(zip(chain.from_iterable(batches), quantise(np.concatenate(means)), strict=True))
        return [vectors[index] for index in range(len(texts))]

    def is_word(self, word: str) -> bool:
        """Return whether a word in lower case is one of the 20,000 that the model has a token for."""
        with self._load_lock:
            return self._tokenizer.token_to_id(word) is not None

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(model_folder(MINILM) / TOKENIZER_FILE))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)  # The file says 128, half of what the model reads.
        return tokenizer

    @cached_property
    def _session(self) -> Any:
        """The model's ONNX Runtime session, on the CPU."""
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Otherwise it reports to Microsoft.
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # A thread to a batch. Threads that split one batch spin for each other when the cores are shared.
        options.intra_op_num_threads = 1
        model = str(model_folder(MINILM) / ONNX_FILE)
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class SentenceModel:
    """A text embedder that wraps any sentence-transformers model, and loads it at the first text."""

    def __init__(self, name: str) -> None:
        self._name, self._lock = name, Lock()

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        """Return each text's quantised vector."""
        if not texts:
            return []
        with self._lock:  # Batches of one, as padding would make a vector depend on its batch.
            return quantise(self._model.encode(list(texts), batch_size=1, show_progress_bar=False))

    @cached_property
    def _model(self) -> Any:
        if Path(self._name).is_absolute() and not is_folder(self._name):  # Known without importing torch.
            raise NotFoundError(f"Cannot load the model {self._name}: there is no such folder.")
        with needs_extra("models", f"The embedder {self._name}"):
            from sentence_transformers import SentenceTransformer

            from waylog.models.pretrained import translate_load_errors
        folder = str(model_folder(embedder_files(self._name)))
        with translate_load_errors(self._name):
            return SentenceTransformer(folder, local_files_only=True, model_kwargs={"use_safetensors": True})


def embedder_files(name: str) -> HubModel:
    """Return where a text embedder's files are, by the rules of sentence-transformers unless it is MiniLM."""
    if name == DEFAULT_EMBEDDER:
        return MINILM
    cache = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    return HubModel(name, optional_files=("modules.json",), owner="sentence-transformers", cache=cache)
