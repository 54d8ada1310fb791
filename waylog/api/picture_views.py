"""What the viewer's crops, search box and list of changes need beyond the Python API."""

from contextlib import suppress

from waylog.api import arguments, pictures
from waylog.api.memory import Memory
from waylog.errors import NotFoundError

THUMBNAIL_PIXELS = 320


class PictureViews:
    """The reads of one memory that only the viewer makes."""

    def __init__(self, memory: Memory) -> None:
        self._handle = memory._handle

    def thumbnail(self, id: str, at: str | None) -> bytes | None:
        """Return a small JPEG of an object's best crop up to a time, or None if it has none."""
        with suppress(NotFoundError):
            return pictures.best_crop(self._handle, id, arguments.time_range(None, at)[1], THUMBNAIL_PIXELS)
        return None
