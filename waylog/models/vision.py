"""Detectors, captioners and image embedders by name. Each is loaded by its first use, and kept."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from waylog.errors import InvalidInputError, WaylogError, needs_extra
from waylog.models.endpoint import EndpointLookup, endpoint_of_sdk
from waylog.models.image_embedding import DEFAULT_IMAGE_EMBEDDER, ImageEmbedder
from waylog.models.kind_detector import KindDetector, check_can_find_kinds
from waylog.models.vision_types import ModelDetection

if TYPE_CHECKING:
    from PIL.Image import Image

FLORENCE = "florence-community/Florence-2-base"
NO_MODEL = "none"
ENDPOINT_PREFIX = "openai:"

logger = logging.getLogger(__name__)


class Detector(Protocol):
    """A model that finds the objects in each of a batch of pictures."""

    def detect(self, pictures: "list[Image]") -> list[list[ModelDetection]]: ...


class Captioner(Protocol):
    """A model that describes each of a batch of pictures in words."""

    def caption(self, pictures: "list[Image]") -> list[str]: ...


class ModelChoice(NamedTuple):
    """The names of the models to run on a frame. None means no model."""

    detector: str | None
    """With a vocabulary it is `NAME#HASH`. Other words make another detector, which finds other things."""
    captioner: str | None
    image_embedder: str | None = None
    needs_image_embedder: bool = False
    """Whether someone named it. If not, it is done without if it cannot be loaded."""


class VisionModels:
    """A perceiver's models, each loaded by name at its first use.

    The names that it is given serve the frames that name no model. Its vocabulary goes with its own detector,
    or with any if it is given none.
    """

    def __init__(
        self,
        detector: str | None = None,
        captioner: str | None = None,
        vocabulary: Sequence[str] | None = None,
        image_embedder: str | None = None,
        endpoint: EndpointLookup = endpoint_of_sdk,
    ) -> None:
        self._defaults, self._load_lock = ModelChoice(detector, captioner, image_embedder), Lock()
        self._load: Callable[[str, type], Any] = cache(partial(_load, endpoint=endpoint))
        self._image_embedders: dict[str, ImageEmbedder | None] = {}
        self._vocabulary = vocabulary
        self._with_words: dict[str, tuple[str, list[str]]] = {}
        """The model's name and the vocabulary that each `NAME#HASH` stands for."""

    def choose(
        self,
        detector: str | None,
        captioner: str | None,
        vocabulary: Sequence[str] | None = None,
        image_embedder: str | None = None,
        *,
        has_detections: bool,
    ) -> ModelChoice:
        """Return the models to run on a frame: those that it names, or else the defaults.

        A frame with its own detections gets no detector, and a captioner only if someone has named one.
        Unless an image embedder is named, one runs only beside a local detector.
        """
        default = NO_MODEL if has_detections else FLORENCE
        detector = NO_MODEL if has_detections else detector or self._defaults.detector or default
        captioner = captioner or self._defaults.captioner or default
        if not vocabulary and self._defaults.detector in (None, detector):
            vocabulary = self._vocabulary
        if vocabulary and detector.lower() != NO_MODEL:
            model, words = detector, sorted(vocabulary)
            digest = hashlib.sha256("\n".join(words).encode()).hexdigest()
            detector = f"{model}#{digest[:8]}"
            self._with_words[detector] = model, words
        is_local = detector.lower() != NO_MODEL and not detector.startswith(ENDPOINT_PREFIX)
        named = image_embedder or self._defaults.image_embedder
        names = detector, captioner, named or (DEFAULT_IMAGE_EMBEDDER if is_local else NO_MODEL)
        detector, captioner, image_embedder = (None if name.lower() == NO_MODEL else name for name in names)
        return ModelChoice(detector, captioner, image_embedder, bool(named))

    def detector(self, name: str) -> Detector:
        """Return the detector that `choose` named. Raise if it lacks a vocabulary, or has one in vain."""
        name, vocabulary = self._with_words.get(name, (name, None))
        with self._load_lock:
            takes_words = hasattr(_model_class(name, True), "with_vocabulary")
        if takes_words and not vocabulary:
            raise InvalidInputError(
                f"The detector {name} finds only what it is given words for. Give it a vocabulary, such as "
                "'cup, trash can', or a file of words."
            )
        if vocabulary and not takes_words:
            raise InvalidInputError(
                f"The detector {name} takes no vocabulary. Choose an OWLv2, OWL-ViT or Grounding DINO model, "
                "or give no vocabulary and leave WAYLOG_VOCABULARY unset."
            )
        model = self._get(name, for_boxes=True)
        detector: Detector = model.with_vocabulary(vocabulary) if vocabulary else model
        return detector

    def kind_detector(self, name: str, kinds: Sequence[str]) -> KindDetector:
        """Return the named model as a detector of these kinds. Raise if it is remote, or cannot name one."""
        with self._load_lock:
            check_can_find_kinds(name, None if name.startswith(ENDPOINT_PREFIX) else _model_class(name, True))
        return KindDetector(name, self._get(name, for_boxes=True), kinds)

    def captioner(self, name: str) -> Captioner:
        model: Captioner = self._get(name, for_boxes=False)
        return model

    def image_embedder(self, name: str, *, is_needed: bool = False) -> ImageEmbedder | None:
        """Return the named image embedder. If it cannot be loaded, raise if it is needed, or warn once."""
        with self._load_lock:
            if name not in self._image_embedders or (is_needed and not self._image_embedders[name]):
                try:
                    (model := ImageEmbedder(name)).load()
                    self._image_embedders[name] = model
                except WaylogError as error:
                    if is_needed:
                        raise
                    logger.warning(
                        "Going on without appearance, so things are found by label alone. %s", error
                    )
                    self._image_embedders[name] = None
            return self._image_embedders[name]

    def load(self, choice: ModelChoice) -> None:
        """Load the chosen models ahead of their first use."""
        if choice.detector:
            self.detector(choice.detector)
        if choice.captioner:
            self.captioner(choice.captioner)
        if choice.image_embedder:
            self.image_embedder(choice.image_embedder, is_needed=choice.needs_image_embedder)

    def _get(self, name: str, *, for_boxes: bool) -> Any:
        """Return the named model as a detector or a captioner, loading it if need be."""
        with self._load_lock:
            return self._load(name, _model_class(name, for_boxes))


@cache
def _model_class(name: str, for_boxes: bool) -> type:
    """Return the class that wraps the named model, as a detector or as a captioner."""
    if name.startswith(ENDPOINT_PREFIX):
        from waylog.models.remote_vision import RemoteVision

        return RemoteVision
    with needs_extra("models", f"The model {name} (`--detector none --captioner none` does without)"):
        from waylog.models import florence, open_vocabulary, pretrained
    if (model_type := pretrained.model_type(name)) == "florence2":
        return florence.Florence
    if for_boxes and model_type in open_vocabulary.BY_MODEL_TYPE:
        return open_vocabulary.BY_MODEL_TYPE[model_type]
    return pretrained.BoxDetector if for_boxes else pretrained.SceneCaptioner


def _load(name: str, model_class: type, endpoint: EndpointLookup) -> Any:
    if name.startswith(ENDPOINT_PREFIX):
        return model_class(name.removeprefix(ENDPOINT_PREFIX), endpoint)
    return model_class(name)
