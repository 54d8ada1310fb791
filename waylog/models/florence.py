"""Florence-2, in the two tasks that EmbodiedLGR uses. Its boxes come without scores."""

from typing import Any

import torch
from PIL.Image import Image

from waylog.models.pretrained import PretrainedModel
from waylog.models.vision_types import ModelDetection

LABELS_TASK, CAPTION_TASK = "<DENSE_REGION_CAPTION>", "<MORE_DETAILED_CAPTION>"
MAX_NEW_TOKENS = 1000
"""The decoder has 1,024 positions."""


class Florence(PretrainedModel):
    """The Florence-2 model, which serves as both a detector and a captioner."""

    def detect(self, pictures: list[Image]) -> list[list[ModelDetection]]:
        return [_to_detections(regions) for regions in self._run(LABELS_TASK, pictures)]

    def caption(self, pictures: list[Image]) -> list[str]:
        return self._run(CAPTION_TASK, pictures)

    @torch.inference_mode()
    def _run(self, task: str, pictures: list[Image]) -> list[Any]:
        """Run one of Florence-2's task prompts on the pictures, and return the parsed output for each."""
        inputs = self.preprocess(text=[task] * len(pictures), images=pictures)
        tokens = self.model.generate(**inputs, max_new_tokens=MAX_NEW_TOKENS, do_sample=False)
        # The locations are special tokens, so those are kept, and with them the padding of a batch.
        padded = self.processor.batch_decode(tokens, skip_special_tokens=False)
        texts = [text.replace("<pad>", "") for text in padded]
        return [
            self.processor.post_process_generation(text, task=task, image_size=picture.size)[task]
            for text, picture in zip(texts, pictures, strict=True)
        ]


def _to_detections(regions: dict[str, Any]) -> list[ModelDetection]:
    """Return the parsed output of the labels task as detections."""
    pairs = zip(regions["labels"], regions["bboxes"], strict=True)
    return [ModelDetection(text, None, _normalise_box(box)) for text, box in pairs]


def _normalise_box(box: list[float]) -> list[float]:
    """Return a box as left, top, right and bottom, whichever way round its corners came."""
    (left, right), (top, bottom) = sorted(box[::2]), sorted(box[1::2])
    return [float(left), float(top), float(right), float(bottom)]
