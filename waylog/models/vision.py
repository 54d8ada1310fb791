"""Detectors and captioners by name. Each is loaded by its first use, and kept."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from waylog.errors import needs_extra
from waylog.models.vision_types import ModelDetection

if TYPE_CHECKING:
    from PIL.Image import Image

FLORENCE = "florence-community/Florence-2-base"
NO_MODEL = "none"
ENDPOINT_PREFIX = "openai:"


class Detector(Protocol):
    def detect(self, pictures: "list[Image]") -> list[list[ModelDetection]]: ...


class Captioner(Protocol):
    def caption(self, pictures: "list[Image]") -> list[str]: ...


class ModelChoice(NamedTuple):
    detector: str | None
    captioner: str | None


class VisionModels:
    """A perceiver's models. Those that it is given serve the frames that ask for none."""

    def __init__(self, detector: str | None = None, captioner: str | None = None) -> None:
        self._own, self._loading = ModelChoice(detector, captioner), Lock()
        self._load: Callable[[str, type], Any] = cache(_load)

    def choose(self, detector: str | None, captioner: str | None, *, has_detections: bool) -> ModelChoice:
        """A frame with its own detections gets no model but a captioner that someone has named."""
        default = NO_MODEL if has_detections else FLORENCE
        detector = NO_MODEL if has_detections else detector or self._own.detector or default
        captioner = captioner or self._own.captioner or default
        return ModelChoice(*(None if name.lower() == NO_MODEL else name for name in (detector, captioner)))

    def detector(self, name: str) -> Detector:
        model: Detector = self._get(name, for_boxes=True)
        return model

    def captioner(self, name: str) -> Captioner:
        model: Captioner = self._get(name, for_boxes=False)
        return model

    def load(self, choice: ModelChoice) -> None:
        if choice.detector:
            self.detector(choice.detector)
        if choice.captioner:
            self.captioner(choice.captioner)

    def _get(self, name: str, *, for_boxes: bool) -> Any:
        with self._loading:
            return self._load(name, _model_class(name, for_boxes))


@cache
def _model_class(name: str, for_boxes: bool) -> type:
    if name.startswith(ENDPOINT_PREFIX):
        from waylog.models.remote_vision import RemoteVision

        return RemoteVision
    with needs_extra("models", f"The model {name} (`--detector none --captioner none` does without)"):
        from waylog.models import florence, pretrained
    if pretrained.model_type(name) == "florence2":
        return florence.Florence
    return pretrained.BoxDetector if for_boxes else pretrained.SceneCaptioner


def _load(name: str, kind: type) -> Any:
    return kind(name.removeprefix(ENDPOINT_PREFIX))
