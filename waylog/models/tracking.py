"""The general tracker's model, which is loaded when a thing first needs it."""

import logging
from functools import cache
from typing import TYPE_CHECKING

from waylog.errors import WaylogError, needs_extra
from waylog.models.vision import NO_MODEL

if TYPE_CHECKING:
    from waylog.models.sam import Sam

DEFAULT_TRACKER = "facebook/sam2.1-hiera-tiny"

logger = logging.getLogger(__name__)


@cache
def load_tracker(name: str | None) -> "Sam | None":
    """Return the named model, or by default SAM 2. The default is done without if it cannot be loaded."""
    if name and name.lower() == NO_MODEL:
        return None
    try:
        with needs_extra("models", f"The tracker {name or DEFAULT_TRACKER}"):
            from waylog.models.sam import Sam
        return Sam(name or DEFAULT_TRACKER)
    except WaylogError as error:
        if name:
            raise
        logger.warning(
            "Tracking by colour alone until a restart, which needs vivid things and a still camera. %s", error
        )
        return None
