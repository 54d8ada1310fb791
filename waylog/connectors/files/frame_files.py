"""The images of a `frame` event, fetched only when it is sent, and compressed for the log."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from typing_extensions import Self

from waylog.schemas.events import InputRefused, refusal
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import content_hash
from waylog.schemas.json_events import IMAGE_FIELDS

MAX_FILE_BYTES = 128 << 20
OTHER_FIELDS_BYTES = 400_000
FILE_REFERENCE_PREFIX = b"file:"
"""No image starts so."""


def file_reference(path: Path) -> bytes:
    """Return the placeholder that stands in a frame for an image file that is yet to be read."""
    return FILE_REFERENCE_PREFIX + os.fsencode(path)


class FrameFiles(NamedTuple):
    """A frame, and the paths of those of its images that are yet to be read from files."""

    event: FrameCaptured
    paths: dict[str, Path]
    """By field. An image that is not here is already in the event."""
    presume_upright: bool = False
    """Whether geometry that fits a turned photo either way is of the upright picture, or else as stored."""

    @classmethod
    def of(cls, frame: FrameCaptured) -> Self:
        """Split a frame's file references from the rest of it.

        Use this only for frames read from a local file. One that came over a network must not have files
        read.
        """
        paths = {
            name: Path(os.fsdecode(image.removeprefix(FILE_REFERENCE_PREFIX)))
            for name in IMAGE_FIELDS
            if (image := getattr(frame, name)) and image.startswith(FILE_REFERENCE_PREFIX)
        }
        return cls(replace(frame, **dict.fromkeys(paths, b"")), paths)

    def fingerprint(self) -> object:
        """Return hashes of the frame and of its image files. A file that cannot be read hashes to ""."""
        hashes = []
        for path in self.paths.values():
            try:
                hashes.append(hashlib.sha256(read_image_file(path)).hexdigest())
            except ValueError:
                hashes.append("")
        return content_hash(self.event), hashes

    def load(self) -> FrameCaptured:
        """Return the frame with its images read, upright, and compressed to fit in a record.

        Raises `ValueError` if an image is missing, corrupt or too large.
        """
        from waylog.connectors.files.photos import upright
        from waylog.perception import pictures

        frame = replace(self.event, **{field: read_image_file(path) for field, path in self.paths.items()})
        frame = upright(frame, presume_upright=self.presume_upright)
        frame = replace(frame, image=pictures.to_stored_jpeg(frame.image))
        room = MAX_RECORD_BYTES - OTHER_FIELDS_BYTES - len(frame.image)
        if frame.depth is not None:
            pictures.image_size(frame.depth, pictures.DEPTH_IMAGE)
        if frame.depth and len(frame.depth) > room:
            metres = pictures.depth_to_metres(pictures.decode_depth(frame.depth), frame.depth_scale)
            depth = pictures.encode_png(pictures.depth_to_millimetres(metres))
            frame = replace(frame, depth=depth, depth_scale=1000.0)
            if len(depth) > room:
                raise ValueError(f"with its depth, the frame is over the limit of {MAX_RECORD_BYTES:,} bytes")
        return frame

    def load_or_refuse(self) -> FrameCaptured | InputRefused:
        """Return the frame with its images loaded, or a refusal that says why they cannot be."""
        try:
            return self.load()
        except ValueError as error:
            excerpt = ", ".join(map(str, self.paths.values()))
            return replace(refusal(str(error), excerpt), origin=self.event.origin)


def read_image_file(path: Path) -> bytes:
    """Return an image file's bytes. Raises `ValueError` if it is missing, unreadable or too large."""
    try:
        if not path.is_file():
            raise ValueError(f"there is no image file {path}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
