"""Image and CompressedImage messages as the JPEG that the log keeps.

A conversion raises `ValueError` for an image that is corrupt, too large, or in an unknown encoding.
"""

import re
import struct
import zlib
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waylog.connectors.ros2.messages.video import VideoPicture, codec_of
from waylog.errors import needs_extra
from waylog.perception import pictures

with needs_extra("vision", "Reading images"):
    import av

PIXEL_FORMATS = {
    "rgb8": ("rgb24", 3),
    **dict.fromkeys(("bgr8", "8uc3"), ("bgr24", 3)),
    "rgba8": ("rgba", 4),
    **dict.fromkeys(("bgra8", "8uc4"), ("bgra", 4)),
    **dict.fromkeys(("mono8", "8uc1"), ("gray", 1)),
    **dict.fromkeys(("yuv422", "uyvy"), ("uyvy422", 2)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("yuyv422", 2)),
    "nv12": ("nv12", 1),
    "nv21": ("nv21", 1),
    **{f"bayer_{order}8": (f"bayer_{order}8", 1) for order in ("rggb", "bggr", "gbrg", "grbg")},
}
"""By ROS's name of an encoding: FFmpeg's name for it, and the bytes to a pixel of one row."""
DEPTH_ENCODINGS = {"16uc1": ("u2", 1000), "mono16": ("u2", 1000), "32fc1": ("f4", 1), "64fc1": ("f8", 1)}
"""By ROS's name of an encoding: NumPy's type of a sample, and the units to a metre."""
ZSTD_HEADER = struct.Struct("<IIBII")
"""An image's height, width, byte order and step, and the length of its encoding."""
MAX_UNPACKED_BYTES = 160 << 20


def encoding(message: Any) -> str:
    """Return an Image's encoding or a compressed message's format, in lower case."""
    return str(message.format if hasattr(message, "format") else message.encoding).lower().strip()


def is_compressed(message: Any) -> bool:
    return not hasattr(message, "step")


def transport(message: Any) -> str:
    """Return how an image is carried: `raw`, `zstd`, `video` or, as a file of one picture, `compressed`."""
    if not is_compressed(message):
        return "raw"
    kind = encoding(message)
    return "zstd" if kind == "zstd" else "video" if codec_of(kind) else "compressed"


def pixel_encoding(message: Any) -> str:
    """Return the encoding that an image had before it was compressed, as far as the message tells."""
    head = bytes(message.data[:64])
    if transport(message) == "zstd" and len(head) >= ZSTD_HEADER.size:
        return head[ZSTD_HEADER.size :][: ZSTD_HEADER.unpack_from(head)[-1]].decode("latin-1").lower()
    kind = encoding(message).partition(";")[0].strip()
    is_deep_png = head.startswith(b"\x89PNG") and head[24:26] == b"\x10\0"
    return "mono16" if is_deep_png and kind not in DEPTH_ENCODINGS else kind


def is_grey(message: Any) -> bool:
    return pixel_encoding(message).startswith(("mono", "8uc1", "16uc1"))


def unpacked(message: Any) -> Any:
    """Return a message of the zstd transport as the Image that it holds, and any other as it is.

    Despite its name, that transport deflates.
    """
    if transport(message) != "zstd":
        return message
    if len(data := bytes(message.data)) < ZSTD_HEADER.size:
        raise ValueError("the image is corrupt: it has no size")
    height, width, is_bigendian, step, length = ZSTD_HEADER.unpack_from(data)
    pictures.check_size(width, height)
    limit = min(max(step, 8 * width) * height * 3 // 2, MAX_UNPACKED_BYTES)
    try:
        pixels = zlib.decompressobj(zlib.MAX_WBITS + 32).decompress(data[ZSTD_HEADER.size + length :], limit)
    except zlib.error as error:
        raise ValueError(f"the image is corrupt: {error}") from None
    layout = {"height": height, "width": width, "is_bigendian": is_bigendian, "step": step}
    return SimpleNamespace(encoding=pixel_encoding(message), data=pixels, **layout)


def colour_to_jpeg(message: Any) -> bytes:
    """Return a colour or grey image message, raw or compressed, or a picture of a video, as a JPEG."""
    if isinstance(message, VideoPicture):
        return pictures.encode_jpeg(pictures.from_array(message.frame.to_ndarray(format="rgb24")))
    message = unpacked(message)
    kind = encoding(message)
    if not is_compressed(message):
        return pictures.encode_jpeg(_decode_raw(message, kind))
    data = bytes(message.data)
    if mosaic := re.match(r"bayer_[rgb]{4}8", kind):  # The transport compresses it as if it were grey.
        grey = np.asarray(pictures.decode_colour(data))[..., 0]
        return pictures.encode_jpeg(_convert_to_rgb(grey, mosaic[0], grey.shape[1], grey.shape[0]))
    return pictures.to_stored_jpeg(data)


def _decode_raw(message: Any, kind: str) -> pictures.Picture:
    """Decode an uncompressed Image message into an RGB picture."""
    if kind in DEPTH_ENCODINGS:
        return pictures.to_rgb8(rows_of(message, DEPTH_ENCODINGS[kind][0], 1))
    kind_8bit = re.sub(r"16$", "8", kind)
    if kind_8bit not in PIXEL_FORMATS:
        raise ValueError(f"the encoding {kind!r} is not read; {', '.join(PIXEL_FORMATS)} and mono16 are")
    pixel_format, channels = PIXEL_FORMATS[kind_8bit]
    rows = rows_of(message, "u1" if kind_8bit == kind else "u2", channels, planar=kind.startswith("nv"))
    rows = rows if kind_8bit == kind else pictures.to_uint8(rows)
    return _convert_to_rgb(rows, pixel_format, message.width, message.height)


def rows_of(message: Any, sample_type: str, channels: int, *, planar: bool = False) -> NDArray[Any]:
    """Return an Image's data as rows of samples, without the padding that may end each row."""
    name = pictures.DEPTH_IMAGE if encoding(message) in DEPTH_ENCODINGS else "image"
    pictures.check_size(message.width, message.height, name)
    dtype = np.dtype(sample_type).newbyteorder(">" if message.is_bigendian else "<")
    data = np.frombuffer(message.data, np.uint8)
    height = message.height * 3 // 2 if planar else message.height
    length = message.width * channels * dtype.itemsize
    step = max(message.step, length)
    if len(data) < height * step:
        raise ValueError(f"the {name} is corrupt: it has {len(data):,} bytes, and needs {height * step:,}")
    rows: NDArray[np.uint8] = data[: height * step].reshape(height, step)[:, :length]
    return np.asarray(np.ascontiguousarray(rows).view(dtype))


def _convert_to_rgb(rows: NDArray[Any], pixel_format: str, width: int, height: int) -> pictures.Picture:
    """Convert raw pixels in one of FFmpeg's pixel formats to an RGB picture."""
    try:
        decoder = av.CodecContext.create("rawvideo", "r")
        decoder.width, decoder.height, decoder.pix_fmt = width, height, pixel_format
        [frame] = decoder.decode(av.Packet(rows.tobytes()))
        return pictures.from_array(frame.to_ndarray(format="rgb24"))
    except av.FFmpegError as error:
        raise ValueError(f"the image is corrupt: {error}") from None
