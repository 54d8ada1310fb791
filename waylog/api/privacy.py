"""The options that say what may be kept of camera frames."""

import re
from collections.abc import Iterable

from waylog.api import arguments
from waylog.api.config import Config
from waylog.api.vocabulary import read_vocabulary
from waylog.errors import InvalidInputError
from waylog.models.kind_detector import DEFAULT_BLANK_DETECTOR
from waylog.processors.privacy import Privacy


def read_privacy(
    config: Config,
    store_frames: bool | None = None,
    blank: str | Iterable[str] | None = None,
    blank_detector: str | None = None,
) -> Privacy:
    """Check the privacy options. Those that are not given come from the configuration."""
    kinds = config.get("blank", blank, ())
    try:
        # Split here, or a file in the current folder that is named `person` would be read as the list.
        written = kinds if isinstance(kinds, str) else ",".join(kinds or ())
        words = [word for word in re.split(r"[,;\n]", written) if word.strip()]
        kinds = read_vocabulary(words) if words else ()
    except (InvalidInputError, TypeError):
        raise InvalidInputError(
            f"The kinds to blank are words, such as person, unlike {kinds!r:.60}."
        ) from None
    name = arguments.ingest_options(detector=config.get("blank_detector", blank_detector)).detector
    return Privacy(
        config.is_true("store_frames", store_frames, True),
        () if [kind.lower() for kind in kinds] == ["none"] else kinds,
        name or DEFAULT_BLANK_DETECTOR,
    )
