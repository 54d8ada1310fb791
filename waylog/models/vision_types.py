"""What every vision model shares: the form of a detection, and the prompt for a caption."""

from typing import NamedTuple

CAPTION_PROMPT = "Describe this scene in detail: the place, the objects in it, and their colours."


class ModelDetection(NamedTuple):
    """One object that a model found in a picture, with its score and pixel box if the model gives them."""

    text: str
    score: float | None = None
    box: list[float] | None = None
