"""Decodes and encodes compressed images. Each function raises `ValueError` for an unfit image."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from waylog.errors import needs_extra
from waylog.schemas.fields import MAX_PIXELS, MAX_RECORD_BYTES

with needs_extra("vision", "Reading images"):
    import cv2
    from PIL import ExifTags, Image, ImageDraw, ImageOps, UnidentifiedImageError

Picture = Image.Image
DepthImage = NDArray[np.float32]
"""Depth along the optical axis, with 0 where nothing was measured."""

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM")
MAX_JPEG_BYTES = MAX_RECORD_BYTES * 5 // 8
DEPTH_IMAGE = "depth image"
JPEG_QUALITIES = (90, 60, 25)


def check_size(width: int, height: int, name: str = "image") -> None:
    """Raise `ValueError` if an image of this size is empty or has too many pixels."""
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"the {name} is {width} by {height}, and the limit is 1 to {MAX_PIXELS:,} pixels")


def image_size(data: bytes, name: str = "image") -> tuple[int, int]:
    """Return a compressed image's width and height, from its header alone. An error calls it `name`."""
    with _open_image(data, name) as image:
        return image.size


def decode_colour(data: bytes) -> Picture:
    """Decode a compressed image as 8-bit RGB."""
    with _open_image(data) as image:
        return to_rgb8(np.asarray(image)) if image.mode.startswith(("I", "F")) else image.convert("RGB")


def decode_photo(data: bytes) -> Picture:
    """Decode a photo as 8-bit RGB: upright by its EXIF data, and with white where it is transparent."""
    with _open_image(data) as image:
        if image.mode.startswith(("I", "F")):
            return decode_colour(data)
        upright = ImageOps.exif_transpose(image).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def decode_grey(file: BinaryIO, name: str) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Decode an image as the mean of its colours in 8 bits, and say which of its pixels are opaque."""
    with _open_image(file, name) as image:
        try:
            image.load()
        except ValueError as error:  # That is how the reader of PGM reports damage.
            raise OSError(error) from None
        if image.mode.startswith("I"):
            return (np.asarray(image) >> 8).astype(np.uint8), np.ones((1, 1), bool)
        if image.mode == "L" and not image.has_transparency_data:
            return np.asarray(image), np.ones((1, 1), bool)
        pixels = np.asarray(image.convert("RGBA"))
    return (pixels[..., :3].sum(2, np.uint16) // 3).astype(np.uint8), pixels[..., 3] == 255


def exif_tags(file: BinaryIO, *directories: int) -> dict[int, Any]:
    """Return an image's main EXIF tags and those of these directories. Damaged ones count as missing."""
    with _open_image(file) as image, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if image.format == "PNG" and "exif" not in image.info:  # Pillow would decode it all to look.
            return {}
        with suppress(Exception):  # The parser of a damaged block raises whatever it meets.
            exif = image.getexif()
            return {
                tag: value for tags in (exif, *map(exif.get_ifd, directories)) for tag, value in tags.items()
            }
    return {}


def turn_depth(data: bytes, orientation: int) -> bytes:
    """Return a depth image turned as an EXIF orientation asks, with its values unchanged."""
    with _open_image(data, DEPTH_IMAGE) as image:
        turned = from_array(np.asarray(image))
    turned.getexif()[ExifTags.Base.Orientation] = orientation
    turned = from_array(np.asarray(ImageOps.exif_transpose(turned)))
    turned.save(buffer := io.BytesIO(), "PNG" if turned.mode == "I;16" else "TIFF")
    return buffer.getvalue()


def decode_downscaled(data: bytes, max_side: int) -> tuple[Picture, float]:
    """Decode an image so that no side exceeds `max_side`, and return it with the scale applied.

    A JPEG is decoded at a fraction of the full cost.
    """
    with _open_image(data) as image:
        width, scale = image.width, min(1.0, max_side / max(image.size))
        size = max(1, round(scale * width)), max(1, round(scale * image.height))
        is_drafted = image.draft("RGB", size) is not None
        picture = image.convert("RGB") if is_drafted else decode_colour(data)
    return picture.resize(size, Image.Resampling.BOX), size[0] / width


def from_array(pixels: NDArray[np.generic]) -> Picture:
    return Image.fromarray(pixels)


def to_rgb8(values: NDArray[np.generic]) -> Picture:
    """Return samples of any bit depth as an 8-bit RGB picture, stretched to the full range."""
    return from_array(to_uint8(values)).convert("RGB")


def to_uint8(values: NDArray[np.generic]) -> NDArray[np.uint8]:
    """Scale samples to 8 bits, so that the brightest becomes 255.

    A camera with 16 bits to a sample seldom fills them, so the top eight would look black.
    """
    levels = np.nan_to_num(values.astype(np.float32), posinf=0).clip(0)
    return np.asarray(levels * (255 / (levels.max() or 1)), np.uint8)


def to_stored_jpeg(data: bytes) -> bytes:
    """Return an image as a JPEG that fits in a record. One that already fits is not decoded."""
    with _open_image(data) as image:
        if image.format == "JPEG" and len(data) <= MAX_JPEG_BYTES:
            return data
    return encode_jpeg(decode_colour(data))


def encode_jpeg(picture: Picture) -> bytes:
    """Encode a picture as a JPEG, at the best quality that fits in a record."""
    for quality in JPEG_QUALITIES:
        picture.save(buffer := io.BytesIO(), "JPEG", quality=quality)
        if buffer.tell() <= MAX_JPEG_BYTES:
            return buffer.getvalue()
    raise ValueError(f"the image does not compress to the limit of {MAX_JPEG_BYTES:,} bytes")


def convert_jpeg(jpeg: bytes, suffix: str) -> tuple[bytes, str]:
    """Return a JPEG in the format that a file's ending names, and that format. If it names none, as it is."""
    format = Image.registered_extensions().get(suffix.lower(), "JPEG")
    if format == "JPEG":
        return jpeg, format
    try:
        decode_colour(jpeg).save(buffer := io.BytesIO(), format)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"a picture cannot be written as {format}; end the name in .jpg or .png") from None
    return buffer.getvalue(), format


def decode_depth(data: bytes) -> NDArray[np.float32]:
    """Decode a depth image of one channel, leaving it in the camera's own units."""
    with _open_image(data, DEPTH_IMAGE) as image:
        if not image.mode.startswith(("I", "F")):
            raise ValueError(f"depth must have one channel of 16 or 32 bits, and this is {image.mode}")
        return np.asarray(image, np.float32)


def depth_to_metres(values: NDArray[np.generic], units_per_metre: float) -> DepthImage:
    """Convert raw depth values to metres, with 0 where nothing was measured.

    Cameras mark such a pixel with NaN, infinity or the greatest 16-bit value.
    """
    raw = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0).clip(0)
    return np.where(raw == 2**16 - 1, 0, raw / units_per_metre).astype(np.float32)


def depth_to_millimetres(depth: DepthImage) -> NDArray[np.uint16]:
    """Convert depth in metres to 16-bit millimetres, with 0 for what is too far to fit."""
    return np.where(depth < 65.5, np.rint(depth * 1000), 0).astype("<u2")


def encode_png(values: NDArray[np.uint16]) -> bytes:
    """Encode a 16-bit image as a PNG.

    It uses OpenCV. Pillow takes twice as long, as it tries every filter on every row.
    """
    return cv2.imencode(".png", values)[1].tobytes()


def draw_box(data: bytes, box: Sequence[float] | None) -> bytes:
    """Return an image as a JPEG, with the box outlined on it if there is one."""
    picture = decode_colour(data)
    if box:
        left, right = sorted(min(max(x, 0), picture.width - 1) for x in box[::2])
        top, bottom = sorted(min(max(y, 0), picture.height - 1) for y in box[1::2])
        width = max(2, picture.width // 200)
        ImageDraw.Draw(picture).rectangle((left, top, right, bottom), outline="lime", width=width)
    return encode_jpeg(picture)


@contextmanager
def _open_image(data: bytes | BinaryIO, name: str = "image") -> Iterator[Picture]:
    """Open an image, check its size, and turn Pillow's errors into a `ValueError` that calls it `name`.

    Only the header has been read when the size is checked.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(io.BytesIO(data) if isinstance(data, bytes) else data, formats=FORMATS)
        with image:
            check_size(*image.size, name)
            yield image
    except Image.DecompressionBombError:
        raise ValueError(f"the {name} is far over the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise ValueError(f"the {name} is corrupt, or is none of {', '.join(FORMATS)}") from None
    except (OSError, SyntaxError, EOFError) as error:
        raise ValueError(f"the {name} is corrupt: {error}") from None
