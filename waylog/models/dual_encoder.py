"""An image and text model of the transformers library, such as SigLIP or CLIP."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL.Image import Image

from waylog.errors import UnavailableError
from waylog.models.pretrained import PretrainedModel, translate_load_errors


class DualEncoder(PretrainedModel):
    """A model with one encoder for pictures and one for texts, whose vectors share a space."""

    loader = transformers.AutoModelForZeroShotImageClassification

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if not hasattr(self.model, "get_image_features"):
            raise UnavailableError(f"{name} is no image and text model of the kind of SigLIP or CLIP.")
        self._name = name

    def processor_loader(self, folder: Path) -> Any:
        """Return the loader of the image processor alone. The whole of SigLIP's would need sentencepiece."""
        return transformers.AutoImageProcessor

    @torch.inference_mode()
    def embed_pictures(self, pictures: Sequence[Image]) -> NDArray[np.float32]:
        """Return a vector for each picture."""
        return _to_vectors(self.model.get_image_features(**self.preprocess(images=list(pictures))))

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return a vector for each text. SigLIP was trained on texts in lower case, padded to full length."""
        length = self.model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "pt"}
        tokens = self._tokenizer([text.lower() for text in texts], **options)["input_ids"]
        return _to_vectors(self.model.get_text_features(input_ids=tokens.to(self.model.device)))

    @cached_property
    def _tokenizer(self) -> Any:
        """The tokenizer. SigLIP's own class would need sentencepiece, so its file is read as it is."""
        folder = Path(self.model.name_or_path)
        is_plain = self.model.config.model_type == "siglip" and (folder / "tokenizer.json").is_file()
        loader: Any = transformers.PreTrainedTokenizerFast if is_plain else transformers.AutoTokenizer
        with translate_load_errors(self._name):
            return loader.from_pretrained(folder, trust_remote_code=False)


def _to_vectors(output: Any) -> NDArray[np.float32]:
    return np.asarray(output.pooler_output.float().cpu().numpy())
