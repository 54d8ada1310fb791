"""Vision models of the transformers library. No code from a model's repository is run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL.Image import Image

from waylog.errors import UnavailableError, WaylogError
from waylog.models.hub import VOCABULARY_FILES, model_folder
from waylog.models.vision_types import CAPTION_PROMPT, ModelDetection

MIN_SCORE = 0.7
CAPTION_TOKENS = 96

logger = logging.getLogger(__name__)


@contextmanager
def translate_load_errors(name: str) -> Iterator[None]:
    """Silence transformers, and turn any failure to load a model into an `UnavailableError`."""
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    except WaylogError:
        raise
    except Exception as error:  # The errors of the hub, of torch and of each model share no base class.
        cause = " ".join(str(error).split())
        raise UnavailableError(
            f"Cannot load the model {name}. Give a name on huggingface.co or a folder, for a model that "
            f"transformers can run in this role. It says: {cause:.200}"
        ) from error


def model_type(name: str) -> str:
    """Return the architecture that a model's configuration names, such as "florence2"."""
    folder = model_folder(name)
    with translate_load_errors(name):
        return str(_load_config(folder).model_type)


def _load_config(folder: Path) -> Any:
    """Return the configuration of the model in a folder, without a request.

    Of a backbone that has a name and arguments, as DETR's may, transformers asks the hub whether it is a
    repository before it tries timm. So one that the configuration says is timm's is spelled out as such.
    """
    settings, _ = transformers.PreTrainedConfig.get_config_dict(folder)
    backbone, arguments = settings.get("backbone"), settings.get("backbone_kwargs")
    if backbone and arguments and settings.get("use_timm_backbone") and not settings.get("backbone_config"):
        settings["backbone_config"] = {"model_type": "timm_backbone", "backbone": backbone, **arguments}
        return transformers.AutoConfig.for_model(**settings)
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


class PretrainedModel:
    """A transformers model and its processor, loaded by name.

    It runs on a GPU if there is one, and there in half precision if it generates text.
    """

    loader: Any = transformers.AutoModelForImageTextToText
    gpu_dtype = torch.float16

    def __init__(self, name: str) -> None:
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        dtype = torch.float32 if device.type == "cpu" else self.gpu_dtype
        folder = model_folder(name)
        logger.info("Loading %s on the %s.", name, "CPU" if device.type == "cpu" else "GPU")
        with translate_load_errors(name):
            options = {"config": _load_config(folder), "trust_remote_code": False, "local_files_only": True}
            self.processor: Any = self.processor_loader(folder).from_pretrained(folder, **options)
            model, report = self.loader.from_pretrained(
                folder, dtype=dtype, use_safetensors=True, output_loading_info=True, **options
            )
            self.model = model.to(device)
        if missing := report["missing_keys"]:  # They would be random, and the model would talk nonsense.
            raise UnavailableError(f"{name} lacks weights that this role needs, such as {min(missing)}.")

    def processor_loader(self, folder: Path) -> Any:
        """Return the class that loads the processor of the model in a folder.

        For a model with no tokenizer, `AutoProcessor` would drop the given configuration and read it anew.
        """
        has_tokenizer = any(any(folder.glob(pattern)) for pattern in VOCABULARY_FILES)
        return transformers.AutoProcessor if has_tokenizer else transformers.AutoImageProcessor

    def preprocess(self, **inputs: Any) -> Any:
        """Return images and text as the model's input tensors, on its device."""
        return self.processor(**inputs, return_tensors="pt").to(self.model.device, self.model.dtype)


class BoxDetector(PretrainedModel):
    """An object detector of the transformers library, which gives labels, scores and boxes."""

    loader = transformers.AutoModelForObjectDetection
    gpu_dtype = torch.float32

    @property
    def classes(self) -> list[str]:
        """Every label that it can give."""
        return list(self.model.config.id2label.values())

    @torch.inference_mode()
    def detect(self, pictures: list[Image], min_score: float = MIN_SCORE) -> list[list[ModelDetection]]:
        outputs = self.model(**self.preprocess(images=pictures))
        sizes = [(picture.height, picture.width) for picture in pictures]
        results = self.processor.post_process_object_detection(outputs, min_score, target_sizes=sizes)
        return [list(self._detections(result)) for result in results]

    def _detections(self, result: dict[str, torch.Tensor]) -> Iterator[ModelDetection]:
        """Yield the detections in one picture's post-processed output."""
        names = self.model.config.id2label
        labels, scores, boxes = (result[key].tolist() for key in ("labels", "scores", "boxes"))
        for label, score, box in zip(labels, scores, boxes, strict=True):
            yield ModelDetection(names[label], round(score, 4), [round(edge, 1) for edge in box])


class SceneCaptioner(PretrainedModel):
    """An image-to-text model of the transformers library, which describes a whole picture."""

    @torch.inference_mode()
    def caption(self, pictures: list[Image]) -> list[str]:
        """Return a description of each picture.

        A chat model is prompted for one. Any other model only ever describes.
        """
        if getattr(self.processor, "chat_template", None):
            turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": CAPTION_PROMPT}]}
            prompt = self.processor.apply_chat_template([turn], add_generation_prompt=True)
            self.processor.image_processor.do_image_splitting = False  # Tiles cost eight times as much.
            self.processor.tokenizer.padding_side = "left"
            images = [[picture] for picture in pictures]
            inputs = self.preprocess(images=images, text=[prompt] * len(pictures), padding=True)
        else:
            inputs = self.preprocess(images=pictures)
        tokens = self.model.generate(**inputs, max_new_tokens=CAPTION_TOKENS, do_sample=False)
        if not self.model.config.is_encoder_decoder and "input_ids" in inputs:
            tokens = tokens[:, inputs["input_ids"].shape[1] :]  # Such a model repeats its prompt.
        return list(map(_whole_sentences, self.processor.batch_decode(tokens, skip_special_tokens=True)))


def _whole_sentences(text: str) -> str:
    """Cut a text after its last full stop, if it has one."""
    return text[: text.rfind(".") + 1] or text
