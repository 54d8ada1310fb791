"""A video file as a recording from one camera."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from waylog.connectors.choices import Choice
from waylog.connectors.files.errors import file_error
from waylog.connectors.files.options import NO_POSES_HINT, FrameSampler, IngestOptions
from waylog.connectors.sources import Recording, file_fingerprint
from waylog.errors import InvalidInputError, needs_extra
from waylog.perception import pictures
from waylog.schemas.events import PoseMeasured, refusal
from waylog.schemas.fields import MAX_PIXELS
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import SourceEvent
from waylog.schemas.times import to_iso, to_seconds

with needs_extra("vision", "Reading a video"):
    import av

CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,h264,hevc"
"""The formats that may be opened. A playlist could have other files or addresses read."""

logger = logging.getLogger(__name__)


def read_video(path: Path, options: IngestOptions, stack: ExitStack) -> Recording:
    """Open a video as a recording of frames from one camera. `stack` closes the file."""
    try:
        limits = {"format_whitelist": CONTAINERS, "max_pixels": str(MAX_PIXELS)}
        video = stack.enter_context(av.open(stack.enter_context(path.open("rb")), "r", options=limits))
        stream = video.streams.video[0]
        if stream.codec_context is None:
            raise ValueError("there is no decoder for its track")
        pictures.check_size(stream.width, stream.height)
    except IndexError:
        raise InvalidInputError(f"{path} has no video track.") from None
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise file_error(error, f"Cannot read {path} as a video: {reason}.") from None
    start, why = options.start, "as given"
    if start is None:
        start, why = 0.0, "as it has no creation time"
        with suppress(KeyError, ValueError):
            start, why = to_seconds(video.metadata["creation_time"]), "which is its creation time"
        logger.info("%s is taken to start at %s. --start sets another time.", path.name, to_iso(start))
    return Recording(
        source=short_hash(file_fingerprint(path), options.identity),
        events=_events(video, start, options),
        has_frames=True,
        needs_detector=True,
        no_poses_message=None if options.pose else f"{path} is a video, which has no poses. {NO_POSES_HINT}",
        choices=[
            Choice("file", path.name, f"a video of {stream.width} by {stream.height}"),
            Choice("clock", f"it starts at {to_iso(start)}", why, option="--start"),
            Choice("camera", f"one frame each {options.every:g} s", option="--every"),
            *(
                Choice("camera", f"video track {other.index}", "as only the first is read", used=False)
                for other in video.streams.video[1:]
            ),
        ],
    )


def _events(video: Any, start: float, options: IngestOptions) -> Iterator[SourceEvent]:
    """Yield the sampled frames, each after the fixed pose if there is one, and a refusal for a bad packet."""
    stream, sampler, robot = video.streams.video[0], FrameSampler(options.every), options.robot or "robot"
    stream.thread_type, first_seconds, count = "AUTO", None, 0
    try:
        for packet in video.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError as error:
                yield refusal(f"the image is corrupt: {error.strerror}", f"packet at byte {packet.pos}")
                continue
            for frame in frames:
                seconds = count / float(stream.guessed_rate or 30) if frame.time is None else frame.time
                first_seconds, count = seconds if first_seconds is None else first_seconds, count + 1
                if sampler.keeps(None, time := round(start + seconds - first_seconds, 6)):
                    if options.pose:
                        x, y, yaw = options.pose
                        yield PoseMeasured(x, y, 0.0, yaw, time=time, robot=robot)
                    picture = pictures.from_array(frame.to_ndarray(format="rgb24"))
                    if frame.rotation:
                        picture = picture.rotate(frame.rotation, expand=True)
                    yield FrameCaptured(pictures.encode_jpeg(picture), time=time, robot=robot)
    except av.FFmpegError as error:
        logger.warning("The video is damaged, and was read only up to the damage: %s", error.strerror)
