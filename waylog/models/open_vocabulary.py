"""Detectors that look for the words they are given: OWLv2, OWL-ViT and Grounding DINO."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import transformers
from PIL.Image import Image
from torchvision.ops import box_convert, clip_boxes_to_image, nms

from waylog.errors import InvalidInputError
from waylog.models.pretrained import PretrainedModel
from waylog.models.vision_types import ModelDetection

MAX_OVERLAP = 0.6
"""Of two boxes with a greater intersection over union, only the better is kept, whatever their words."""


class Proposals(NamedTuple):
    """The boxes that a model proposes for a batch. Each tensor is indexed by picture, and then by box."""

    boxes: torch.Tensor
    """The centre, width and height, as shares of the canvas."""
    scores: torch.Tensor
    words: torch.Tensor
    """The index in the vocabulary of the word that fits best."""


class OpenVocabularyModel(PretrainedModel, ABC):
    """A zero-shot object detector of the transformers library. Every label is a word of the vocabulary."""

    loader = transformers.AutoModelForZeroShotObjectDetection
    gpu_dtype = torch.float32
    min_score: float

    def with_vocabulary(self, vocabulary: Sequence[str]) -> "VocabularyDetector":
        """Return a detector of these words, which shares this model's weights."""
        for word, length in zip(vocabulary, self._token_counts(vocabulary), strict=True):
            if not 0 < length <= self._max_tokens:
                raise InvalidInputError(
                    f"This detector reads 1 to {self._max_tokens} tokens of each entry of a vocabulary, and "
                    f"{word!r} has {length}. Put commas or line breaks between the entries."
                )
        return VocabularyDetector(self, vocabulary)

    @torch.inference_mode()
    def find(self, pictures: list[Image], vocabulary: Sequence[str]) -> list[list[ModelDetection]]:
        """Return the things in each picture that the vocabulary names, the best first."""
        batch = zip(*self._propose(pictures, vocabulary), strict=True)
        return [
            list(self._detections(picture, Proposals(*proposals), vocabulary))
            for picture, proposals in zip(pictures, batch, strict=True)
        ]

    def _detections(
        self, picture: Image, proposals: Proposals, vocabulary: Sequence[str]
    ) -> Iterator[ModelDetection]:
        """Yield one picture's proposals that score enough and lie in it, after non-maximum suppression."""
        shares, scores, words = (tensor.cpu() for tensor in proposals)
        boxes = box_convert(shares, "cxcywh", "xyxy") * torch.tensor(self._canvas(picture) * 2)
        boxes = clip_boxes_to_image(boxes, (picture.height, picture.width))
        kept = (scores >= self.min_score) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(dim=1)
        boxes, scores, words = boxes[kept], scores[kept], words[kept]
        for index in nms(boxes, scores, MAX_OVERLAP).tolist():
            box = [round(edge, 1) for edge in boxes[index].tolist()]
            yield ModelDetection(vocabulary[int(words[index])], round(scores[index].item(), 4), box)

    def _canvas(self, picture: Image) -> tuple[int, int]:
        """Return the width and height, in the picture's pixels, of what the model was shown."""
        return picture.size

    def _token_counts(self, vocabulary: Sequence[str]) -> list[int]:
        """Return the number of tokens that each word takes."""
        encoded = self.processor.tokenizer(list(map(_prompt_text, vocabulary)), add_special_tokens=False)
        return list(map(len, encoded["input_ids"]))

    @property
    @abstractmethod
    def _max_tokens(self) -> int:
        """The most tokens that one word may take."""

    @abstractmethod
    def _propose(self, pictures: list[Image], vocabulary: Sequence[str]) -> Proposals:
        """Run the model, and return all of its boxes."""


class VocabularyDetector(NamedTuple):
    """An open-vocabulary model together with the words that it is to look for."""

    model: OpenVocabularyModel
    vocabulary: Sequence[str]

    def detect(self, pictures: list[Image]) -> list[list[ModelDetection]]:
        return self.model.find(pictures, self.vocabulary)


class OwlVit(OpenVocabularyModel):
    """OWL-ViT, which reads each word as a query of its own, and stretches a picture to a square."""

    min_score = 0.1

    @property
    def _max_tokens(self) -> int:
        return int(self.model.config.text_config.max_position_embeddings) - 2  # Less the start and the end.

    def _propose(self, pictures: list[Image], vocabulary: Sequence[str]) -> Proposals:
        queries = [list(map(_prompt_text, vocabulary))] * len(pictures)
        outputs = self.model(
            **self.preprocess(images=pictures, text=queries, max_length=self._max_tokens + 2)
        )
        return Proposals(outputs.pred_boxes, *outputs.logits.sigmoid().max(dim=-1))


class Owlv2(OwlVit):
    """OWLv2, which pads a picture to a square at its right or bottom. Its boxes are shares of that square."""

    min_score = 0.2

    def _canvas(self, picture: Image) -> tuple[int, int]:
        return (max(picture.size),) * 2 if self.processor.image_processor.do_pad else picture.size


class GroundingDino(OpenVocabularyModel):
    """Grounding DINO, which reads the words as one prompt, "cup. trash can.", and scores each token.

    The library's post-processing joins whichever tokens score well, which gives labels such as "trash" or
    "cup can". Here a word scores the mean of its tokens instead.
    """

    min_score = 0.35

    @property
    def _max_tokens(self) -> int:
        return int(self.model.config.max_text_len) - 3  # Less the start, a full stop and the end.

    def _propose(self, pictures: list[Image], vocabulary: Sequence[str]) -> Proposals:
        passes = []
        for spans in self._prompts(vocabulary):
            prompt = " ".join(f"{_prompt_text(vocabulary[index])}." for index in spans)
            outputs: Any = self.model(**self.preprocess(images=pictures, text=[prompt] * len(pictures)))
            by_token = outputs.logits.sigmoid()
            by_word = torch.stack([by_token[..., span].mean(dim=-1) for span in spans.values()], dim=-1)
            scores, best = by_word.max(dim=-1)
            passes.append(Proposals(outputs.pred_boxes, scores, best + min(spans)))
        return Proposals(*(torch.cat(tensors, dim=1) for tensors in zip(*passes, strict=True)))

    def _prompts(self, vocabulary: Sequence[str]) -> Iterator[dict[int, slice]]:
        """Divide the words among prompts, as the model drops in silence the tokens past its limit.

        Each prompt is given as the positions of each word's tokens, by the word's index in the vocabulary.
        """
        spans: dict[int, slice] = {}
        start = 1
        for index, length in enumerate(self._token_counts(vocabulary)):
            if start - 1 + length > self._max_tokens:
                yield spans
                spans, start = {}, 1
            spans[index] = slice(start, start + length)
            start += length + 1
        yield spans


def _prompt_text(word: str) -> str:
    """Return a word as the models were trained to read it: in lower case, with no mark that ends a phrase."""
    return " ".join(re.sub(r"[.?]", " ", word).lower().split())


BY_MODEL_TYPE: dict[str, type[OpenVocabularyModel]] = {
    "owlvit": OwlVit,
    "owlv2": Owlv2,
    "grounding-dino": GroundingDino,
}
