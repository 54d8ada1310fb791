"""The images of a `frame` event, fetched only when it is sent, and compressed for the log."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from waylog.schemas.events import InputRefused, refusal
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import content_hash

MAX_FILE_BYTES = 128 << 20
OTHER_FIELDS_BYTES = 400_000


class FrameFiles(NamedTuple):
    event: FrameCaptured
    paths: dict[str, Path]
    """By field. An image that is not here is already in the event."""

    def fingerprint(self) -> object:
        hashes = []
        for path in self.paths.values():
            try:
                hashes.append(hashlib.sha256(_read(path)).hexdigest())
            except ValueError:
                hashes.append("")
        return self.event.id, content_hash(self.event), hashes

    def loaded(self) -> FrameCaptured:
        """Raises `ValueError` if an image is unfit."""
        from waylog.perception import pictures

        frame = replace(self.event, **{field: _read(path) for field, path in self.paths.items()})
        frame = replace(frame, image=pictures.for_the_log(frame.image))
        room = MAX_RECORD_BYTES - OTHER_FIELDS_BYTES - len(frame.image)
        if frame.depth is not None:
            pictures.size(frame.depth)
        if frame.depth and len(frame.depth) > room:
            metres = pictures.metres(pictures.depth_values(frame.depth), frame.depth_scale)
            frame = replace(
                frame, depth=(depth := pictures.png(pictures.millimetres(metres))), depth_scale=1000.0
            )
            if len(depth) > room:
                raise ValueError(f"with its depth, the frame is over the limit of {MAX_RECORD_BYTES:,} bytes")
        return frame

    def sent(self) -> FrameCaptured | InputRefused:
        try:
            return self.loaded()
        except ValueError as error:
            return replace(
                refusal(str(error), ", ".join(map(str, self.paths.values()))), origin=self.event.origin
            )


def _read(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise ValueError(f"there is no image file {path}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
