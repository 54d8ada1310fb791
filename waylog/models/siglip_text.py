"""SigLIP's text half in numpy, so that a search reads its query without importing torch."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

from waylog.models.hub import WEIGHTS

Floats = NDArray[np.float32]

PREFIX = "text_model."
TOKEN_EMBEDDINGS = f"{PREFIX}embeddings.token_embedding.weight"
DEFAULTS = {"num_attention_heads": 12, "layer_norm_eps": 1e-6, "hidden_act": "gelu_pytorch_tanh"}
"""What transformers assumes where a configuration is silent."""


def is_siglip(folder: Path) -> bool:
    """Return whether a folder holds a model that `SiglipText` can run: SigLIP or SigLIP 2, in one file."""
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") != "siglip" or not all(
        (folder / f).is_file() for f in (WEIGHTS, "tokenizer.json")
    ):
        return False
    with safe_open(folder / WEIGHTS, "numpy") as weights:
        is_readable = weights.get_slice(TOKEN_EMBEDDINGS).get_dtype() in ("F32", "F16")
    return is_readable and (DEFAULTS | config.get("text_config", {}))["hidden_act"] == DEFAULTS["hidden_act"]


class SiglipText:
    """A transformer encoder with no attention mask, whose output is that of the last token of the padding."""

    def __init__(self, folder: Path) -> None:
        self._config = DEFAULTS | json.loads((folder / "config.json").read_bytes()).get("text_config", {})
        with safe_open(folder / WEIGHTS, "numpy") as file:
            names = (
                name for name in list(file.keys()) if name.startswith(PREFIX) and name != TOKEN_EMBEDDINGS
            )
            self._weights = {
                name.removeprefix(PREFIX): np.asarray(file.get_tensor(name), np.float32) for name in names
            }
        self._file: Any = safe_open(folder / WEIGHTS, "numpy")
        self._positions = self._weights["embeddings.position_embedding.weight"]
        self._layers = sum(name.endswith("layer_norm1.weight") for name in self._weights)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        padding = json.loads((folder / "tokenizer_config.json").read_bytes())["pad_token"]
        self._tokenizer.enable_truncation(len(self._positions))
        self._tokenizer.enable_padding(
            length=len(self._positions), pad_id=self._tokenizer.token_to_id(padding)
        )

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Return a vector for each text."""
        table = self._file.get_slice(TOKEN_EMBEDDINGS)  # It is large, and a text needs a few rows.
        encodings = self._tokenizer.encode_batch([text.lower() for text in texts])
        tokens = np.array(
            [[table[id : id + 1][0] for id in encoding.ids] for encoding in encodings], np.float32
        )
        states = tokens + self._positions
        for layer in (f"encoder.layers.{index}" for index in range(self._layers)):
            states += self._attend(self._normalise(states, f"{layer}.layer_norm1"), f"{layer}.self_attn")
            hidden = self._linear(self._normalise(states, f"{layer}.layer_norm2"), f"{layer}.mlp.fc1")
            hidden *= 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * hidden * (1 + 0.044715 * hidden * hidden))
            states += self._linear(hidden, f"{layer}.mlp.fc2")
        return self._linear(self._normalise(states[:, -1], "final_layer_norm"), "head")

    def _attend(self, states: Floats, name: str) -> Floats:
        """Apply one layer of multi-head self-attention."""
        by_head = *states.shape[:2], self._config["num_attention_heads"], -1
        queries, keys, values = (
            self._linear(states, f"{name}.{part}_proj").reshape(by_head).swapaxes(1, 2) for part in "qkv"
        )
        logits = queries @ keys.swapaxes(2, 3) / math.sqrt(queries.shape[-1])
        attention = np.exp(logits - logits.max(axis=-1, keepdims=True))
        mixed = attention @ values / attention.sum(axis=-1, keepdims=True)
        return self._linear(mixed.swapaxes(1, 2).reshape(states.shape), f"{name}.out_proj")

    def _linear(self, states: Floats, name: str) -> Floats:
        rows = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T
        return np.asarray(rows + self._weights[f"{name}.bias"]).reshape(*states.shape[:-1], -1)

    def _normalise(self, states: Floats, name: str) -> Floats:
        """Apply a layer normalisation."""
        deviation = np.sqrt(states.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        standard = (states - states.mean(axis=-1, keepdims=True)) / deviation
        return np.asarray(standard * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"])
