import struct
from types import SimpleNamespace

import numpy as np
import pytest

from tests.cameras.conftest import decoded, encoded
from waylog.connectors.ros2.messages import depth, images
from waylog.connectors.ros2.messages.camera_finder import CameraFinder
from waylog.connectors.ros2.messages.clock import StampClock
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.perception.lens import Lens

R, G, B = ORANGE = 255, 128, 32
Y, U, V = 149, 67, 191


def raw(encoding, rows, width=16, height=16, padding=0, big=False, frame="cam"):
    data = np.frombuffer(np.asarray(rows).tobytes(), np.uint8).reshape(len(rows), -1)
    data = np.pad(data, ((0, 0), (0, padding)), constant_values=99)
    return SimpleNamespace(
        header=SimpleNamespace(frame_id=frame),
        encoding=encoding,
        width=width,
        height=height,
        step=data.shape[1],
        is_bigendian=big,
        data=data.tobytes(),
    )


def tiled(*rows, samples=1, kind=np.uint8):
    return np.tile(np.array(rows, kind), (16 // len(rows), 16 * samples // len(rows[0])))


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        ("rgb8", tiled(ORANGE, samples=3)),
        ("BGR8", tiled((B, G, R), samples=3)),
        ("rgba8", tiled((R, G, B, 255), samples=4)),
        ("bgra8", tiled((B, G, R, 255), samples=4)),
        ("rgb16", tiled((4 * R, 4 * G, 4 * B), samples=3, kind="<u2")),
        ("bayer_rggb8", tiled((R, G), (G, B))),
        ("bayer_bggr8", tiled((B, G), (G, R))),
        ("bayer_gbrg8", tiled((G, B), (R, G))),
        ("bayer_grbg16", tiled((16 * G, 16 * R), (16 * B, 16 * G), kind="<u2")),
        ("yuv422", tiled((U, Y, V, Y), samples=2)),
        ("yuv422_yuy2", tiled((Y, U, Y, V), samples=2)),
        ("nv12", np.vstack((tiled((Y,)), tiled((U, V))[:8]))),
        ("nv21", np.vstack((tiled((Y,)), tiled((V, U))[:8]))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_encoding_gives_the_same_colour(encoding, rows, padding):
    picture = decoded(images.colour_to_jpeg(raw(encoding, rows, padding=padding)))
    assert picture.shape == (16, 16, 3)
    assert np.abs(picture.astype(int) - ORANGE).max() < 8


def test_grey_keeps_its_level_and_sixteen_bits_are_stretched():
    assert set(decoded(images.colour_to_jpeg(raw("mono8", tiled((77,))))).ravel()) == {77}
    assert set(
        decoded(images.colour_to_jpeg(raw("mono16", tiled((900,), kind=">u2"), big=True))).ravel()
    ) == {255}


def compressed_depth(kind, values, scale=0.0, shift=0.0):
    data = struct.pack("<iff", 0, scale, shift) + encoded(np.array([values], np.uint16))
    return SimpleNamespace(format=f"{kind}; compressedDepth", data=data)


@pytest.mark.parametrize(
    "message",
    [
        raw("16UC1", np.array([[1500, 0, 0, 0]], "<u2"), 4, 1, padding=3),
        raw("mono16", np.array([[1500, 0, 0, 0]], ">u2"), 4, 1, big=True),
        raw("32FC1", np.array([[1.5, np.nan, np.inf, -np.inf]], "<f4"), 4, 1),
        compressed_depth("16UC1", [1500, 0, 0, 0]),
        compressed_depth("32FC1", [6000, 0, 0, 0], scale=10_500, shift=-1000),
    ],
)
def test_depth_becomes_millimetres_with_zero_for_no_reading(message):
    assert decoded(depth.to_png(*depth.read_depth(message))).tolist() == [[1500, 0, 0, 0]]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (raw("rgb8", tiled((1,))), "corrupt"),
        (raw("8SC2", tiled((1,))), "encoding '8sc2' is not read"),
        (raw("mono8", tiled((1,)), width=50_000, height=50_000), "limit"),
        (SimpleNamespace(format="h264", data=b"\0\0\0\1"), "none of JPEG"),
    ],
)
def test_an_unfit_image_says_why(message, reason):
    with pytest.raises(ValueError, match=reason):
        images.colour_to_jpeg(message)


def test_one_image_topic_is_chosen_for_each_camera_with_what_belongs_to_it():
    def image(encoding, frame):
        return raw(encoding, tiled((1,), samples=3), frame=frame, width=16)

    pictures = {
        "/a/color/image_raw": image("rgb8", "a"),
        "/a/color/image_raw/compressed": SimpleNamespace(
            format="jpeg", data=encoded(tiled((1,)), "JPEG"), header=SimpleNamespace(frame_id="a")
        ),
        "/a/infra1/image_rect_raw": image("mono8", "a_ir"),
        "/a/depth/image_rect_raw": image("16UC1", "a_depth"),
        "/a/aligned_depth_to_color/image_raw": image("16UC1", "a"),
        "/b/image_mono": image("mono8", "b"),
        "/b/image_color": image("bgr8", "b"),
    }
    infos = {
        f"{t.rpartition('/')[0]}/camera_info": m
        for t, m in pictures.items()
        if t.startswith("/a") and "compressed" not in t
    }
    aligned = "/a/aligned_depth_to_color"
    assert CameraFinder(pictures, infos).cameras() == [
        CameraTopics(
            "/a/color/image_raw/compressed",
            "/a/color/camera_info",
            f"{aligned}/image_raw",
            f"{aligned}/camera_info",
        ),
        CameraTopics("/b/image_color"),
    ]


def test_a_zero_stamp_is_its_time_of_receipt_on_the_simulators_clock():
    clock = StampClock()
    clock.expect(12.0, 1000.0)
    assert [clock.time("a", 0, 999.0), clock.time("b", 12.5, 1001.0), clock.time("a", 0, 1001.5)] == [
        11,
        12.5,
        13,
    ]


def test_after_a_jump_back_every_stream_goes_on_from_where_it_was():
    clock = StampClock()
    stamps = [
        ("odom", 100),
        ("slow", 100),
        ("odom", 101),
        ("odom", 5),
        ("late", 5.5),
        ("odom", 6),
        ("slow", 7),
    ]
    received = [0, 0, 1, 2, 2.5, 3, 4]
    assert [clock.time(*each, at) for each, at in zip(stamps, received, strict=True)] == [
        100 + at for at in received
    ]


def test_one_wild_stamp_is_no_jump():
    clock = StampClock()
    stamps = [100, 101, 9000, 103, 104]
    assert [clock.time("odom", stamp, at) for at, stamp in enumerate(stamps)] == stamps


def test_distortion_is_undone():
    x, y, (k1, k2, p1, p2) = 0.4, -0.3, (-0.28, 0.07, 0.001, -0.002)
    r = x * x + y * y
    radial = 1 + k1 * r + k2 * r * r
    bent = (
        x * radial + 2 * p1 * x * y + p2 * (r + 2 * x * x),
        y * radial + p1 * (r + 2 * y * y) + 2 * p2 * x * y,
    )
    assert Lens((1, 1, 0, 0), (k1, k2, p1, p2)).slopes(*bent) == pytest.approx((x, y), abs=1e-4)
    angle = np.arctan(0.5) * (1 + 0.05 * np.arctan(0.5) ** 2)
    assert Lens((1, 1, 0, 0), (0.05,), fisheye=True).slopes(0.8 * angle, -0.6 * angle) == pytest.approx(
        (x, y), abs=1e-4
    )
