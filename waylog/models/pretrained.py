"""Vision models of the transformers library. No code from a model's repository is run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from PIL.Image import Image

from waylog.errors import WaylogError
from waylog.models.vision_types import CAPTION_PROMPT, ModelDetection

MIN_SCORE = 0.7
CAPTION_TOKENS = 96

logger = logging.getLogger(__name__)


@contextmanager
def translate_load_errors(name: str) -> Iterator[None]:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    except WaylogError:
        raise
    except Exception as error:  # The errors of the hub, of torch and of each model share no base class.
        cause = " ".join(str(error).split())
        raise WaylogError(
            f"Cannot load the model {name}. Give a name on huggingface.co or a folder, for a model that "
            f"transformers can run in this role. It says: {cause:.200}"
        ) from error


def model_type(name: str) -> str:
    with translate_load_errors(name):
        return str(transformers.AutoConfig.from_pretrained(name, trust_remote_code=False).model_type)


class PretrainedModel:
    """On a GPU if there is one, and there in half precision if it generates text."""

    loader: Any = transformers.AutoModelForImageTextToText
    gpu_dtype = torch.float16

    def __init__(self, name: str) -> None:
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        dtype = torch.float32 if device.type == "cpu" else self.gpu_dtype
        logger.info("Loading %s on the %s.", name, "CPU" if device.type == "cpu" else "GPU")
        with translate_load_errors(name):
            self.processor: Any = transformers.AutoProcessor.from_pretrained(name, trust_remote_code=False)  # type: ignore[no-untyped-call]
            model, report = self.loader.from_pretrained(
                name, dtype=dtype, trust_remote_code=False, use_safetensors=True, output_loading_info=True
            )
            self.model = model.to(device)
        if report["missing_keys"]:  # They would be filled at random, and the model would talk nonsense.
            raise WaylogError(
                f"{name} lacks weights that this role needs, such as {min(report['missing_keys'])}."
            )

    def inputs(self, **given: Any) -> Any:
        return self.processor(**given, return_tensors="pt").to(self.model.device, self.model.dtype)


class BoxDetector(PretrainedModel):
    loader = transformers.AutoModelForObjectDetection
    gpu_dtype = torch.float32

    @torch.inference_mode()
    def detect(self, pictures: list[Image]) -> list[list[ModelDetection]]:
        outputs = self.model(**self.inputs(images=pictures))
        sizes = [(picture.height, picture.width) for picture in pictures]
        names = self.model.config.id2label
        return [
            [
                ModelDetection(names[label], round(score, 4), [round(edge, 1) for edge in box])
                for label, score, box in zip(
                    *(each[key].tolist() for key in ("labels", "scores", "boxes")), strict=True
                )
            ]
            for each in self.processor.post_process_object_detection(outputs, MIN_SCORE, target_sizes=sizes)
        ]


class SceneCaptioner(PretrainedModel):
    @torch.inference_mode()
    def caption(self, pictures: list[Image]) -> list[str]:
        """A model that chats is asked for a description. Any other only ever describes."""
        if getattr(self.processor, "chat_template", None):
            turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": CAPTION_PROMPT}]}
            prompt = self.processor.apply_chat_template([turn], add_generation_prompt=True)
            self.processor.image_processor.do_image_splitting = False  # Tiles cost eight times as much.
            self.processor.tokenizer.padding_side = "left"
            inputs = self.inputs(
                images=[[each] for each in pictures], text=[prompt] * len(pictures), padding=True
            )
        else:
            inputs = self.inputs(images=pictures)
        tokens = self.model.generate(**inputs, max_new_tokens=CAPTION_TOKENS, do_sample=False)
        echoed = (
            0
            if self.model.config.is_encoder_decoder or "input_ids" not in inputs
            else inputs["input_ids"].shape[1]
        )
        return [
            _whole_sentences(text)
            for text in self.processor.batch_decode(tokens[:, echoed:], skip_special_tokens=True)
        ]


def _whole_sentences(text: str) -> str:
    return text[: text.rfind(".") + 1] or text
