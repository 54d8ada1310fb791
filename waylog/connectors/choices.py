"""What a reader chose from a recording, and what it left out."""

import logging
from collections.abc import Iterable
from typing import Literal

from waylog.schemas.fields import Value

Subject = Literal[
    "file", "robot", "poses", "clock", "camera", "calibration", "depth", "detections", "floor plan"
]

logger = logging.getLogger(__name__)


class Choice(Value, frozen=True):
    """One decision about a recording, with its reason and the option that changes it."""

    subject: Subject
    what: str
    """The topic, coordinate frame, file or value in question."""
    why: str = ""
    used: bool = True
    """False if it is left out."""
    option: str | None = None
    """As it is typed, such as `--depth`."""
    doubtful: bool = False
    """Whether the data cannot settle it, or the result is implausible."""
    robot: str | None = None
    """The robot that it concerns, if the recording has several."""

    @property
    def sentence(self) -> str:
        """The choice as a line for a person."""
        heading = self.subject.capitalize() + (f" of {self.robot}" if self.robot else "")
        parts = [f"{heading}: {self.what}{'' if self.used else ' is left out'}", self.why]
        option = f" {self.option} changes that." if self.option and (self.doubtful or not self.used) else ""
        return f"{', '.join(filter(None, parts))}.{option}"


def log_choices(choices: Iterable[Choice]) -> None:
    """Log what is used, and warn of what is doubtful. `waylog inspect` shows the rest."""
    for choice in choices:
        if choice.doubtful or choice.used:
            logger.log(logging.WARNING if choice.doubtful else logging.INFO, "%s", choice.sentence)
