"""What every vision model shares: the form of a detection, and the prompt for a caption."""

from typing import NamedTuple

CAPTION_PROMPT = "Describe this scene in detail: the place, the objects in it, and their colours."


class ModelDetection(NamedTuple):
    text: str
    score: float | None = None
    box: list[float] | None = None
