"""A camera's video packets, such as H.264, decoded only as far as the pictures that are wanted need."""

import re
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

from waylog.errors import needs_extra
from waylog.schemas.fields import MAX_PIXELS

with needs_extra("vision", "Reading images"):
    import av

CODECS = {"264|avc": "h264", "265|hevc": "hevc", "av1": "libdav1d", "vp9|vpx": "vp9"}
"""By a pattern for the name of a format or an encoder: FFmpeg's decoder."""
UNIT_START = re.compile(b"\0\0\1(?=.)", re.DOTALL)
UNIT_TYPES = {
    "h264": (range(7, 9), range(5, 6), range(1, 6)),
    "hevc": (range(32, 35), range(16, 22), range(32)),
}
"""The types of the NAL units that are parameter sets, slices of a keyframe, and slices of any picture."""
MAX_HELD_PACKETS, MAX_HELD_BYTES = 300, 16 << 20
MAX_DELAY = 32
"""The most packets by which a decoder gives a picture late."""


class VideoPicture(NamedTuple):
    """A decoded picture, which stands in for an image message."""

    header: Any
    frame: Any


def codec_of(format_name: str) -> str | None:
    """Return the decoder for a format such as `h264` or `hevc_nvenc;nv12`, or None if it is not video."""
    return next((codec for pattern, codec in CODECS.items() if re.search(pattern, format_name)), None)


def with_header(message: Any) -> Any:
    """Return a message with a header. Foxglove's have their stamp and coordinate frame beside their data."""
    if hasattr(message, "header"):
        return message
    header = SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)
    return SimpleNamespace(header=header, data=message.data, format=message.format)


class VideoDecoder:
    """A decoder of one stream of packets, each with a time.

    Packets are held while no picture is wanted, and a keyframe makes those before it needless.
    """

    def __init__(self, codec: str) -> None:
        self._codec = codec
        self._context: Any = None
        self._held: list[tuple[float, bytes]] = []
        self._parameter_sets: dict[bytes, None] = {}
        self._times: dict[int, float] = {}
        """The time of each packet in the decoder, by its number."""
        self._header: Any = None
        self._has_started = codec not in UNIT_TYPES
        self._packets = self._held_bytes = 0
        self._last_time, self._has_own_stamps = 0.0, False
        self.pictures = self.errors = 0
        self.is_stamped_late = False
        """Whether pictures were sent out of order, and stamped in the order of sending."""

    def take(self, time: float, message: Any, *, is_wanted: bool) -> Iterator[tuple[float, VideoPicture]]:
        """Take a packet, and yield the pictures that it completes, with their times, if any are wanted."""
        data, self._header = bytes(message.data), message.header
        self._has_own_stamps |= time < self._last_time
        self._last_time = time
        if self._is_keyframe(data) and (self._held or not self._context):
            data = b"".join((*self._parameter_sets, data))
            self._held, self._held_bytes, self._context, self._times = [], 0, None, {}
        if self._has_started:
            self._held.append((time, data))
            self._held_bytes += len(data)
        if is_wanted or len(self._held) > MAX_HELD_PACKETS or self._held_bytes > MAX_HELD_BYTES:
            held, self._held, self._held_bytes = self._held, [], 0
            for packet_time, packet in held:
                yield from self._decode(packet_time, packet) if packet else ()

    def flush(self) -> Iterator[tuple[float, VideoPicture]]:
        """Yield the pictures that the decoder still has, at the end of the stream."""
        context, self._context = self._context, None
        with suppress(av.FFmpegError):
            yield from self._timed(context.decode(None) if context else [], reorders=True)

    def _is_keyframe(self, data: bytes) -> bool:
        """Return whether the packet starts a keyframe, and remember the parameter sets before it."""
        if self._codec not in UNIT_TYPES:
            return False
        parameters, keyframes, slices = UNIT_TYPES[self._codec]
        for start in UNIT_START.finditer(data):
            kind = data[start.end()] & 31 if self._codec == "h264" else data[start.end()] >> 1 & 63
            if kind in slices:
                self._has_started |= kind in keyframes
                return kind in keyframes
            if kind in parameters:
                following = UNIT_START.search(data, start.end())
                unit = data[start.start() : following.start() if following else None][:4096]
                earlier = [known for known in self._parameter_sets if known != unit][-15:]
                self._parameter_sets, self._has_started = dict.fromkeys([*earlier, unit]), True
        return False

    def _decode(self, time: float, data: bytes) -> Iterator[tuple[float, VideoPicture]]:
        if not self._context:
            self._context = av.CodecContext.create(self._codec, "r")
            self._context.options, self._context.thread_count = {"max_pixels": str(MAX_PIXELS)}, 1
        packet = av.Packet(data)
        packet.pts = self._packets = self._packets + 1
        self._times.pop(self._packets - MAX_DELAY, None)
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError:
            self.errors += bool(self.pictures) and len(data) > 200  # Parameter sets alone are no picture.
            return
        self._times[self._packets] = time
        yield from self._timed(frames, reorders=self._context.has_b_frames)

    def _timed(self, frames: list[Any], *, reorders: bool) -> Iterator[tuple[float, VideoPicture]]:
        """Yield each picture with its packet's time, or the earliest one left if stamps ignore reordering."""
        for frame in frames:
            if (time := self._times.pop(frame.pts, None)) is None:
                continue
            earlier = [number for number, other in self._times.items() if other < time]
            if not reorders or not self.pictures:  # What came before gave no picture.
                self._times = {number: other for number, other in self._times.items() if other >= time}
            elif earlier and not self._has_own_stamps:
                first = min(earlier, key=self._times.__getitem__)
                time, self._times[first], self.is_stamped_late = self._times[first], time, True
            self.pictures += 1
            if frame.is_corrupt:
                self.errors += 1
            else:
                yield time, VideoPicture(self._header, frame)
