"""Room that is set aside beside a log with frames, so that they can be purged when the disk is full."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 8 << 20
"""Enough to move a whole journal into the log, and to go on writing."""
OPENING_BYTES = 64 << 10
"""What SQLite needs to open a log."""


class Reserve:
    """A file of zeros beside a log. A log works without it, so no method raises."""

    def __init__(self, log: Path) -> None:
        self._path = Path(f"{log}.reserve")

    def keep(self, log_bytes: int) -> None:
        """Grow in steps to half the log's size, but by no more than a quarter of the free room."""
        size, wanted = self._size(), min(MAX_BYTES, log_bytes // 2)
        next_step = min(MAX_BYTES, 2 * size + OPENING_BYTES)
        if not size < next_step <= wanted:
            return
        with suppress(OSError):
            if (wanted := min(wanted, shutil.disk_usage(self._path.parent).free // 4)) > size:
                with self._path.open("ab") as file:
                    file.write(bytes(wanted - size))

    def lend_for_opening(self) -> None:
        """Give up what it takes to open the log, if the disk does not have that much."""
        with suppress(OSError):
            if (size := self._size()) and shutil.disk_usage(self._path.parent).free < OPENING_BYTES // 2:
                os.truncate(self._path, max(0, size - OPENING_BYTES))

    def release(self) -> None:
        """Give all of the room back. The next frame sets it aside again."""
        with suppress(OSError):
            self._path.unlink()

    def _size(self) -> int:
        try:
            return self._path.stat().st_size
        except OSError:
            return 0
