"""A local detector of a few kinds of thing, which says where a frame must be blanked."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from waylog.errors import InvalidInputError
from waylog.models.vision_types import ModelDetection

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_BLANK_DETECTOR = "facebook/detr-resnet-50"
MIN_SCORE = 0.3
"""Far below a map's. A needless box costs a patch of the picture, and a missed one shows a person."""
PERSON_WORDS = {"people", "human", "pedestrian", "worker", "cyclist", "rider"}
PERSON_WORDS |= {"man", "men", "woman", "women", "child", "children", "boy", "girl", "kid", "baby"}


def names_kind(label: str, kind: str) -> bool:
    """Return whether a label has all the words of a kind, as "a man sitting" has those of "people"."""
    return _words(kind) <= _words(label)


def _words(text: str) -> set[str]:
    """Return a text's words in lower case and without a plural's ending, and "person" for each like it."""
    written = re.findall(r"[^\W_]+", re.sub(r"(?<=\w\w)ies?(?![^\W_])", "y", text.casefold()))
    stems = (re.sub(r"(?<=[sxh])e$", "", re.sub(r"(?<=\w[^s])s$", "", word)) for word in written)
    return {"person" if stem in PERSON_WORDS else re.sub(r"(?<=\w[^s])s$", "", stem) for stem in stems}


def check_can_find_kinds(name: str, model_class: type | None) -> None:
    """Raise unless a model is local, and either takes a vocabulary or lists its classes."""
    if not (hasattr(model_class, "with_vocabulary") or hasattr(model_class, "classes")):
        raise InvalidInputError(
            f"{name} cannot say what to blank. That takes a model on this machine that lists its classes, "
            f"as {DEFAULT_BLANK_DETECTOR} does, or that takes a vocabulary, as OWLv2 does."
        )


class KindDetector:
    """A detector that gives only the boxes of some kinds. It refuses a kind that its model cannot name."""

    def __init__(self, name: str, model: Any, kinds: Sequence[str]) -> None:
        if hasattr(model, "with_vocabulary"):
            self._model, self._labels = model.with_vocabulary(kinds), set(kinds)
            self._options: dict[str, float] = {}
            return
        self._model, self._labels, self._options = model, set(), {"min_score": MIN_SCORE}
        for kind in kinds:
            # "dog" must not pass for a class of a model that knows only "hot dog".
            if not (labels := {label for label in model.classes if _words(label) == _words(kind)}):
                known = ", ".join(sorted(set(model.classes) - {"N/A"}))
                raise InvalidInputError(
                    f"{name} cannot name {kind!r}, so it could not be blanked, and no frame is taken. Choose "
                    f"a blank detector that takes a vocabulary, or one of its classes: {known:.900}."
                )
            self._labels |= labels

    def find(self, picture: "Image") -> list[ModelDetection]:
        """Return the things of these kinds in a picture."""
        [found] = self._model.detect([picture], **self._options)
        return [detection for detection in found if detection.text in self._labels]
