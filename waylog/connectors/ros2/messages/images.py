"""Image and CompressedImage messages as the JPEG and PNG that the log keeps.

A conversion raises `ValueError` for an image that is corrupt, too large, or in an unknown encoding.
"""

import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
DEPTH_HEADER = struct.Struct("<iff")


def encoding(message: Any) -> str:
    """Return an Image's encoding or a CompressedImage's format, in lower case."""
    return str(message.format if is_compressed(message) else message.encoding).lower().strip()


def is_compressed(message: Any) -> bool:
    return hasattr(message, "format")


def is_depth(topic: str, message: Any) -> bool:
    """Return whether the image is a depth image.

    Only its topic's name tells 16 bits of depth from 16 bits of light.
    """
    name, kind = topic.lower(), encoding(message)
    if "compresseddepth" in kind:
        return True
    if kind.startswith("mono16"):
        return "depth" in name and not is_infrared(name)
    return kind.partition(";")[0] in DEPTH_ENCODINGS and not is_infrared(name)


def is_infrared(topic: str) -> bool:
    """Return whether the topic's name suggests an infrared or thermal camera."""
    return bool(re.search(r"(\b|_)(ir|infra(red)?\d*|thermal)(\b|_)", topic.lower()))


def colour_to_jpeg(message: Any) -> bytes:
    """Return a colour or grey image message, raw or compressed, as a JPEG."""
    kind = encoding(message)
    if not is_compressed(message):
        return pictures.encode_jpeg(_decode_raw(message, kind))
    data = bytes(message.data)
    if mosaic := re.match(r"bayer_[rgb]{4}8", kind):  # The transport compresses it as if it were grey.
        grey = np.asarray(pictures.decode_colour(data))[..., 0]
        return pictures.encode_jpeg(_convert_to_rgb(grey, mosaic[0], grey.shape[1], grey.shape[0]))
    return pictures.to_stored_jpeg(data)


def depth_to_png(message: Any) -> bytes:
    """Return a depth image message as a 16-bit PNG of millimetres, with 0 for no measurement."""
    kind = encoding(message)
    if is_compressed(message):
        metres = _compressed_depth(bytes(message.data), kind)
    elif kind in DEPTH_ENCODINGS:
        sample_type, units_per_metre = DEPTH_ENCODINGS[kind]
        if units_per_metre == 1000:
            return pictures.encode_png(_rows(message, sample_type, 1).astype("<u2"))
        metres = pictures.depth_to_metres(_rows(message, sample_type, 1), units_per_metre)
    else:
        raise ValueError(f"{kind!r} is no encoding of depth; those are {', '.join(DEPTH_ENCODINGS)}")
    return pictures.encode_png(pictures.depth_to_millimetres(metres))


def _compressed_depth(data: bytes, kind: str) -> pictures.DepthImage:
    """Decode a compressed depth image, plain or in the compressedDepth transport, into metres."""
    if "rvl" in kind:
        raise ValueError("compressedDepth in RVL is not read; set the transport's format to png")
    if "compresseddepth" not in kind or data.startswith(b"\x89PNG"):
        return pictures.depth_to_metres(pictures.decode_depth(data), 1000)
    values = pictures.decode_depth(data[DEPTH_HEADER.size :])
    if not kind.startswith("32fc1"):
        return pictures.depth_to_metres(values, 1000)
    _, scale, shift = DEPTH_HEADER.unpack_from(data)  # Floats are sent as inverse depth.
    with np.errstate(all="ignore"):
        return pictures.depth_to_metres(np.where(values > 0, scale / (values - shift), 0), 1)


def _decode_raw(message: Any, kind: str) -> pictures.Picture:
    """Decode an uncompressed Image message into an RGB picture."""
    if kind in DEPTH_ENCODINGS:
        return pictures.to_rgb8(_rows(message, DEPTH_ENCODINGS[kind][0], 1))
    kind_8bit = re.sub(r"16$", "8", kind)
    if kind_8bit not in PIXEL_FORMATS:
        raise ValueError(f"the encoding {kind!r} is not read; {', '.join(PIXEL_FORMATS)} and mono16 are")
    pixel_format, channels = PIXEL_FORMATS[kind_8bit]
    rows = _rows(message, "u1" if kind_8bit == kind else "u2", channels, planar=kind.startswith("nv"))
    rows = rows if kind_8bit == kind else pictures.to_uint8(rows)
    return _convert_to_rgb(rows, pixel_format, message.width, message.height)


def _rows(message: Any, sample_type: str, channels: int, *, planar: bool = False) -> NDArray[Any]:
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
    return np.ascontiguousarray(data[: height * step].reshape(height, step)[:, :length]).view(dtype)


def _convert_to_rgb(rows: NDArray[Any], pixel_format: str, width: int, height: int) -> pictures.Picture:
    """Convert raw pixels in one of FFmpeg's pixel formats to an RGB picture."""
    try:
        decoder = av.CodecContext.create("rawvideo", "r")
        decoder.width, decoder.height, decoder.pix_fmt = width, height, pixel_format
        [frame] = decoder.decode(av.Packet(rows.tobytes()))
        return pictures.from_array(frame.to_ndarray(format="rgb24"))
    except av.FFmpegError as error:
        raise ValueError(f"the image is corrupt: {error}") from None
