"""Bags as real drivers, codecs and detectors record them. A robot drives along x towards a red square."""

import tracemalloc
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from tools import bags
from tools.bags import START
from tools.camera_messages import CameraMessages, rvl, video_packets
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.messages.calibration import Calibration
from waylog.connectors.ros2.messages.depth import undistort
from waylog.connectors.ros2.messages.poses import FrameIds
from waylog.connectors.ros2.messages.rig import SensorRig
from waylog.connectors.ros2.messages.rvl import decode_rvl
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.messages.video import MAX_HELD_PACKETS, VideoDecoder, with_header
from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.transform import BASE_TO_OPTICAL, IDENTITY, RigidTransform
from waylog.schemas.frames import Detection

m = CameraMessages()
SQUARE, WIDTH, HEIGHT, FOCAL = (4, 0.5, 0), 96, 64, 80
EYE = "eye_optical"
MOUNTS = {
    EYE: BASE_TO_OPTICAL,
    "near_optical": RigidTransform.planar(0, -0.1, 0) @ BASE_TO_OPTICAL,
    "side_optical": RigidTransform.planar(0, 0, 1.5) @ BASE_TO_OPTICAL,
    "side_tof_optical": RigidTransform.planar(0, 0, 1.5) @ BASE_TO_OPTICAL,
    "body": IDENTITY,
}


@cache
def seen(x, y=0):
    """Colour, and each pixel's point in the optical frame. A wall stands 2 m behind the square."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    rays = np.dstack(((columns - WIDTH / 2) / FOCAL, (rows - HEIGHT / 2) / FOCAL, np.ones_like(rows)))
    on_square = (abs(rays * (4 - x) - (y - 0.5, 0, 4 - x)) < 0.4).all(axis=2, keepdims=True)
    colour = np.where(on_square, (220, 0, 0), 120).astype("u1")
    return colour, (rays * np.where(on_square, 4 - x, 6 - x)).astype("f4")


def stream(kind, time, frame, x, m=m):
    """A message of one of the kinds that the tables below name."""
    colour, points = seen(x, -0.1 * (frame == "near_optical"))
    metres, millimetres = points[..., 2].copy(), np.rint(points[..., 2] * 1000).astype("<u2")
    return {
        "info": lambda: m.info(time, frame, WIDTH, HEIGHT, FOCAL),
        "rgb": lambda: m.image(time, frame, colour, "rgb8"),
        "jpeg": lambda: m.file(time, frame, colour, "rgb8; jpeg compressed bgr8", "JPEG"),
        "rgb zstd": lambda: m.zstd(time, frame, colour, "rgb8"),
        "grey": lambda: m.image(time, frame, colour[..., 0].copy(), "mono8"),
        "light": lambda: m.image(time, frame, millimetres * 0 + 900, "16UC1"),
        "junk": lambda: m.image(time, frame, metres * 0 + 20, "32FC1"),
        "metres": lambda: m.image(time, frame, metres, "32FC1"),
        "mm": lambda: m.image(time, frame, millimetres, "16UC1"),
        "cm": lambda: m.image(time, frame, millimetres // 10, "16UC1"),
        "tenths": lambda: m.image(time, frame, millimetres * 10, "16UC1"),
        "float mm": lambda: m.image(time, frame, metres * 1000, "32FC1"),
        "png": lambda: m.file(time, frame, millimetres, "png"),
        "packed": lambda: m.file(time, frame, millimetres, "16UC1; compressedDepth", prefix=bytes(12)),
        "rvl": lambda: m.rvl(time, frame, millimetres),
        "mm zstd": lambda: m.zstd(time, frame, millimetres, "16UC1"),
        "mm jpeg": lambda: m.file(time, frame, colour[..., 0].copy(), "16UC1; jpeg compressed mono8", "JPEG"),
        "empty": lambda: m.compressed(time, frame, "rgb8; compressedDepth", b""),
        "disparity": lambda: m.disparity(time, frame, metres, FOCAL),
        "cloud": lambda: m.cloud(time, frame, points),
        "sparse": lambda: m.cloud(time, frame, points[::-2, ::2].reshape(-1, 3)),
        "x forward": lambda: m.cloud(time, frame, BASE_TO_OPTICAL(points)),
    }[kind]()


def drive(publish, steps=(0, 10, 20), m=m):
    """`publish` gives the topics and messages of a time and an x. The robot goes 5 cm in a step of 0.1 s."""
    yield "/tf_static", START, m.tf(0, *(("base_link", frame, mount) for frame, mount in MOUNTS.items()))
    for step in steps:
        time = START + step / 10
        yield "/tf", time, m.tf(time, ("map", "base_link", RigidTransform.planar(step / 20, 0, 0)))
        yield from ((topic, time, message) for topic, message in publish(time, step / 20))


def streams(table, m=m):
    """`table` has each topic's kind, and after a colon its frame, if that is not `EYE`."""
    rows = [(topic, *kind.partition(":")[::2]) for topic, kind in table.items()]
    return lambda time, x: [(topic, stream(kind, time, frame or EYE, x, m)) for topic, kind, frame in rows]


@pytest.fixture
def read(tmp_path):
    def read(messages, m=m, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.bag"
        bags.write(path, messages, "ros1" if m.ros1 else "mcap", store=m.store)
        with open_recording(path, IngestOptions(**{"every": 1, **options})) as recording:
            events = list(recording.events)
        assert not [event for event in events if event.type == "refused"]
        choices = [
            choice for choice in recording.choices if choice.subject not in ("poses", "clock", "robot")
        ]
        return [event for event in events if event.type in ("frame", "labels")], choices

    return read


def assert_finds_the_square(frames, count=3):
    assert len(frames) == count
    for frame in map(DecodedFrame, frames):
        pixels = np.asarray(frame.picture, int)
        rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1] > 110)
        box = [columns.min(), rows.min(), columns.max(), rows.max()]
        assert frame.label(Detection("square", None, box)).position == pytest.approx(SQUARE, abs=0.06)


def doubts(choices):
    return [choice.option for choice in choices if choice.doubtful]


RGB = {"/cam/image_raw": "rgb", "/cam/camera_info": "info"}
RGBD = {**RGB, "/cam/depth": "metres"}
DRIVERS = {
    # The first topic is the camera, and the second its depth.
    "realsense": {
        "/camera/color/image_raw/compressed": "jpeg",
        "/camera/aligned_depth_to_color/image_raw": "mm",
        "/camera/color/image_raw": "rgb",
        "/camera/color/image_raw/compressedDepth": "empty",
        "/camera/color/camera_info": "info",
        "/camera/aligned_depth_to_color/image_raw/compressed": "mm jpeg",
        "/camera/aligned_depth_to_color/camera_info": "info",
        "/camera/aligned_depth_to_infra1/image_raw": "mm:near_optical",
        "/camera/depth/image_rect_raw": "mm:near_optical",
        "/camera/depth/camera_info": "info:near_optical",
        "/camera/depth/color/points": "cloud:near_optical",
        "/camera/infra1/image_rect_raw": "grey:near_optical",
    },
    "zed": {
        "/zed/zed_node/rgb/image_rect_color": "rgb",
        "/zed/zed_node/depth/depth_registered": "metres",
        **{f"/zed/zed_node/{eye}/camera_info": "info" for eye in ("rgb", "left", "rgb_raw", "depth")},
        "/zed/zed_node/left/image_rect_color": "rgb",
        "/zed/zed_node/rgb_raw/image_raw_color": "rgb",
        "/zed/zed_node/left_gray/image_rect_gray": "grey",
        "/zed/zed_node/right/image_rect_color": "rgb:near_optical",
        "/zed/zed_node/right/camera_info": "info:near_optical",
        "/zed/zed_node/stereo/image_rect_color": "rgb:body",
        "/zed/zed_node/confidence/confidence_map": "junk",
        "/zed/zed_node/disparity/disparity_image": "disparity",
        "/zed/zed_node/point_cloud/cloud_registered": "x forward:body",
    },
    "depthai": {
        "/oak/rgb/image_raw": "rgb",
        "/oak/stereo/image_raw": "mm",
        **{f"/oak/{eye}/camera_info": "info" for eye in ("rgb", "rgb/preview", "stereo")},
        "/oak/rgb/preview/image_raw": "rgb",
        "/oak/right/image_rect": "grey:near_optical",
        "/oak/right/camera_info": "info:near_optical",
    },
    "orbbec": {
        "/camera/color/image_raw": "rgb",
        "/camera/depth/image_raw": "mm:near_optical",
        "/camera/color/camera_info": "info",
        **{f"/camera/{eye}/camera_info": "info:near_optical" for eye in ("depth", "left_ir")},
        "/camera/left_ir/image_raw": "light:near_optical",
    },
    "azure kinect": {
        "/rgb/image_raw": "rgb",
        "/depth_to_rgb/image_raw": "metres",
        **{f"/{eye}/camera_info": "info" for eye in ("rgb", "depth_to_rgb")},
        **{f"/{eye}/camera_info": "info:near_optical" for eye in ("depth", "ir", "rgb_to_depth")},
        "/depth/image_raw": "metres:near_optical",
        "/ir/image_raw": "light:near_optical",
        "/rgb_to_depth/image_raw": "rgb:near_optical",
    },
    "simulator": {
        "/depth_camera/image_raw": "rgb",
        "/depth_camera/depth/image_raw": "metres",
        "/depth_camera/camera_info": "info",
        "/semantic/colored_map": "rgb",
        "/depth_camera/instance_segmentation": "light",
        "/yolo/dbg_image": "rgb",
        "/depth_camera/depth/preview": "grey",
    },
    "stereo_image_proc": {
        "/stereo/left/image_rect_color": "rgb",
        "/stereo/disparity": "disparity",
        "/stereo/left/image_raw": "rgb",
        "/stereo/left/camera_info": "info",
        "/stereo/right/image_rect_color": "rgb",
        "/stereo/right/camera_info": "info",
        "/stereo/points2": "cloud",
    },
    "root": {"/rgb": "rgb", "/depth": "metres", "/camera_info": "info", "/velodyne_points": "cloud:body"},
    "no frame ids": {"/cam/image": "rgb: ", "/cam/depth": "mm: ", "/cam/camera_info": "info"},
    "zstd": {"/cam/image/zstd": "rgb zstd", "/cam/depth/zstd": "mm zstd", "/cam/camera_info": "info"},
    **{
        kind: {"/cam/image_raw": "rgb", topic: kind, "/cam/camera_info": "info"}
        for topic, kind in (
            ("/cam/depth/compressedDepth", "rvl"),
            ("/cam/depth/compressedDepth", "packed"),
            ("/cam/depth/compressed", "png"),
            ("/cam/points", "cloud"),
            ("/cam/depth/color/points", "sparse:near_optical"),
            ("/cloud", "x forward:body"),
        )
    },
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_driver_gives_one_camera_with_its_depth_and_says_what_is_left_out(read, driver):
    table = DRIVERS[driver]
    frames, choices = read(drive(streams(table)))
    assert_finds_the_square(frames)
    assert [choice.what for choice in choices if choice.used] == list(table)[:2]
    left_out = {choice.what for choice in choices if not choice.used and choice.why and choice.option}
    assert left_out == {topic for topic in list(table)[2:] if "camera_info" not in topic}
    assert doubts(choices) == []


def test_cameras_that_face_different_ways_each_get_their_own_depth(read):
    table = {}
    for name, eye, tof in ("left", "side_optical", "side_tof_optical"), ("right", EYE, "near_optical"):
        table |= {
            f"/spot/camera/{name}/image": f"rgb:{eye}",
            f"/spot/camera/{name}/camera_info": f"info:{eye}",
        }
        table |= {f"/spot/depth/{name}/image": f"mm:{tof}", f"/spot/depth/{name}/camera_info": f"info:{tof}"}
    frames, choices = read(drive(streams(table)))
    assert_finds_the_square([frame for frame in frames if "right" in frame.camera])
    assert [choice.what for choice in choices] == [topic for topic in table if topic.endswith("image")]


@pytest.mark.parametrize(
    ("table", "doubt", "options"),
    [
        ({**RGB, "/cam/depth": "cm"}, "--depth-scale", {"depth_scale": 100}),
        ({**RGB, "/cam/depth": "tenths"}, "--depth-scale", {"depth_scale": 10_000}),
        ({**RGB, "/cam/depth": "float mm"}, "--depth-scale", {"depth_scale": 1000}),
        ({**RGB, "/cam/a": "junk", "/cam/other": "mm"}, "--depth", {"depth": "/cam/other"}),
        (
            {**RGB, "/tof/depth": "mm:near_optical"},
            "--depth-info",
            {"depth": "/tof/depth", "depth_info": "/cam/camera_info"},
        ),
        ({"/cam/image": "rgb", "/cam/depth": "mm"}, "--intrinsics", {"intrinsics": (80, 80, 48, 32)}),
        (
            {"/cam/debug": "rgb", "/cam/depth": "mm", "/cam/camera_info": "info"},
            "--camera",
            {"cameras": ("/cam/debug",)},
        ),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, caplog, table, doubt, options):
    assert doubts(read(drive(streams(table)))[1]) == [doubt]
    assert caplog.text.count(f"{doubt} changes that") == 1
    frames, choices = read(drive(streams(table)), **options)
    assert_finds_the_square(frames)
    assert doubts(choices) == []


@pytest.mark.parametrize(
    ("more", "doubt"),
    [
        ({"/cam/depth/compressed": "mm jpeg"}, "--depth"),
        ({"/cam/depth/image": "grey"}, "--depth"),
        ({"/republished": "rgb"}, "--camera"),
        ({"/vis/image": "rgb:side_optical", "/vis/camera_info": "info:side_optical"}, "--camera"),
    ],
)
def test_leaving_out_the_only_depth_or_what_may_be_a_camera_is_a_doubt(read, more, doubt):
    frames, choices = read(drive(streams(RGB | more)))
    assert {(frame.camera, frame.depth) for frame in frames} == {("/cam/image_raw", None)}
    assert doubts(choices) == [doubt]


def test_the_middle_reading_of_depth_is_said(read):
    assert "middle reading at 6 m" in read(drive(streams(RGBD), [0]))[1][1].why


def test_unaligned_depth_from_a_distorting_lens_is_straightened():
    depths = np.zeros((HEIGHT, WIDTH), "u2")
    depths[31:34, 83:86] = 1000  # A slope of 0.5 is imaged at 0.45.
    straight = undistort(depths, Calibration(WIDTH, HEIGHT, [FOCAL, FOCAL, 48, 32], [-0.4, 0, 0, 0]))
    assert np.argwhere(straight).mean(axis=0) == pytest.approx((32, 88), abs=0.6)


def test_a_cloud_in_the_wrong_axes_is_turned_and_a_lidars_is_used_when_named(read):
    frames, choices = read(drive(streams({**RGB, "/cam/points": "x forward"})))
    assert_finds_the_square(frames)
    assert doubts(choices) == ["--depth none"]
    table = {**RGB, "/lidar": "x forward:body"}
    assert not any(frame.depth for frame in read(drive(streams(table)))[0])
    assert_finds_the_square(read(drive(streams(table)), depth="/lidar")[0])


@pytest.mark.parametrize(
    ("changes", "size", "intrinsics", "is_doubted"),
    [
        ({"roi": (16, 8, 40, 60)}, (60, 40), [80, 80, 32, 24], False),
        ({"roi": (16, 8, 40, 60), "binning_x": 2, "binning_y": 2}, (30, 20), [40, 40, 16, 12], False),
        ({"binning_x": 2, "binning_y": 1}, (48, 64), [40, 80, 24, 32], False),
        ({"roi": (16, 8, 64, 96)}, (96, 64), [80, 80, 48, 32], False),
        ({"roi": (16, 8, 40, 60)}, (96, 64), [80, 80, 48, 32], False),
        ({"k": np.zeros(9)}, (192, 128), [160, 160, 96, 64], False),
        ({}, (96, 48), [80, 60, 48, 24], True),
        ({"distortion_model": "double_sphere", "d": np.ones(2)}, (96, 64), [80, 80, 48, 32], True),
    ],
)
def test_intrinsics_follow_the_region_and_the_binning(changes, size, intrinsics, is_doubted):
    info = m.info(0, EYE, WIDTH, HEIGHT, FOCAL)
    for name, value in changes.items():
        setattr(info, name, m.make("sensor_msgs/RegionOfInterest", *value, False) if name == "roi" else value)
    calibration = Calibration.of(info, is_rectified=False)
    assert (calibration.for_size(*size), bool(calibration.doubt(*size))) == (intrinsics, is_doubted)


@pytest.mark.parametrize(("topic", "focal"), [("/cam/image_rect_color", 70), ("/direct/image_raw", 80)])
def test_only_a_rectified_image_uses_the_projection_matrix(read, topic, focal):
    info = m.info(START, EYE, WIDTH, HEIGHT, FOCAL)
    info.p[[0, 5]], info.d[0] = 70, -0.1
    [frame], _ = read(drive(lambda time, x: [("/info", info), (topic, stream("rgb", time, EYE, x))], [0]))
    assert (frame.intrinsics[0], bool(frame.distortion)) == (focal, focal == 80)


def test_rvl_is_lossless_and_a_cut_or_oversized_one_is_refused():
    chance = np.random.default_rng(0)
    for share in (0, 0.5, 1):
        pixels = (chance.integers(1, 65536, (30, 41)) * (chance.random((30, 41)) < share)).astype("u2")
        assert np.array_equal(decode_rvl(rvl(pixels)), pixels)
    for data in (
        rvl(pixels)[:-8],
        b"",
        b"\xff" * 40,
        rvl(pixels)[:8] + b"\xff" * 99,
        rvl(pixels)[:8] + bytes(99),
    ):
        with pytest.raises(ValueError, match=r"corrupt|limit"):
            decode_rvl(data)


@cache
def packets(*settings):
    return video_packets([seen(step / 20)[0] for step in range(31)], *settings)


@pytest.mark.parametrize(
    ("settings", "format", "kind", "lost", "every", "times"),
    [
        (("libx264",), "h264", "foxglove", 0, 1.4, [0, 1.4, 2.8]),
        (("libx264",), "h264_nvenc;nv12", "ffmpeg", 3, 1, [1, 2, 3]),
        (("libx264", 0, 10, False), "h264", "image", 0, 2.5, [0, 2.5]),
        (("libx264", 3), "libx264", "ffmpeg", 0, 0, np.arange(31) / 10),
        (("libx264", 3), "libx264", "ffmpeg", 0, 1.5, [0, 1.5, 3]),
        (("libx265",), "h265", "foxglove", 0, 1.5, [0, 1.5, 3]),
        (("libx265", 3), "hevc_vaapi", "ffmpeg", 4, 0.7, [1, 1.7, 2.4]),
    ],
)
def test_video_gives_each_picture_its_own_time(read, settings, format, kind, lost, every, times):
    def publish(time, x):
        yield from streams({"/cam/depth": "mm", "/cam/camera_info": "info"})(time, x)
        if (step := round(x * 20) - 3) >= lost:  # An encoder lags.
            number, data = packets(*settings)[step]
            yield "/cam/image/ffmpeg", m.packet(START + number / 10, EYE, format, data, kind)

    frames, choices = read(drive(publish, range(34)), every=every)
    assert [frame.time - START for frame in frames] == pytest.approx(times, abs=1e-3)
    assert_finds_the_square(frames, len(times))
    assert doubts(choices) == []


def test_b_frames_stamped_as_they_are_sent_come_in_order_and_video_without_a_keyframe_is_said(read):
    def publish(time, x):
        yield from streams({"/cam/depth": "mm", "/cam/camera_info": "info"})(time, x)
        yield "/cam/video", m.packet(time, EYE, "h264", packets("libx264", 3)[round(x * 20)][1])

    frames, choices = read(drive(publish, range(31)), every=0)
    assert_finds_the_square(frames, 31)
    assert "B-frames" in choices[-1].why
    frames, choices = read(drive(publish, range(1, 8)))
    assert not frames
    assert "no keyframe" in choices[-1].why


def test_video_that_is_never_wanted_and_has_one_keyframe_takes_no_more_memory():
    first, other = (m.packet(0, EYE, "h264", data + bytes(2000)) for _, data in packets("libx264")[:2])
    decoder = VideoDecoder("h264")
    tracemalloc.start()
    for number in range(5 * MAX_HELD_PACKETS):
        for _ in decoder.take(number, other if number else first, is_wanted=False):
            pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * MAX_HELD_PACKETS * len(other.data)


def flat_box(time, x, name="square", scale=(1, 1), m=m):
    pixels = FOCAL / (4 - x)
    centre, size = (WIDTH / 2 - 0.5 * pixels, HEIGHT / 2), (0.8 * pixels, 0.8 * pixels)
    return m.boxes(time, EYE, name, np.divide(centre, scale), np.divide(size, scale))


@pytest.mark.parametrize(
    ("layout", "name", "scale", "doubt"),
    [
        ("current", "square", (1, 1), []),
        ("foxy", "1", (WIDTH, HEIGHT), ["--camera"]),
        ("noetic", 1, (1, 1), []),
    ],
)
def test_2d_detections_of_every_release_go_with_their_frames(read, layout, name, scale, doubt):
    m = CameraMessages(layout)

    def publish(time, x):
        return [*streams(RGBD, m)(time, x), ("/yolo/boxes", flat_box(time, x, name, scale, m))]

    frames, choices = read(drive(publish, m=m), m, classes=("cup", "square"))
    labels = [DecodedFrame(frame).label(*frame.detections) for frame in frames]
    assert [(label.text, label.position) for label in labels] == [
        ("square", pytest.approx(SQUARE, abs=0.03))
    ] * 3
    assert doubts(choices) == doubt


@pytest.mark.parametrize(("step", "scale", "is_doubted"), [(2, 2, True), (3, 1, False), (1, 1, False)])
def test_boxes_that_also_fit_a_copy_of_another_size_are_doubted(read, step, scale, is_doubted):
    def publish(time, x):
        yield from streams(RGBD)(time, x)
        yield "/cam/preview/image", m.image(time, EYE, seen(x)[0][::step, ::step].copy(), "rgb8")
        yield "/boxes", flat_box(time, x, scale=(scale, scale))

    assert doubts(read(drive(publish))[1]) == ["--camera /cam/preview/image"] * is_doubted
    frames, choices = read(drive(publish), cameras=("/cam/preview/image",) * is_doubted)
    positions = [DecodedFrame(frame).label(*frame.detections).position for frame in frames]
    assert positions == [pytest.approx(SQUARE, abs=0.06)] * 3
    assert doubts(choices) == []


def test_detections_give_way_to_a_named_model_and_their_faults_are_said(read):
    def recorded(late=0):
        return drive(lambda time, x: [*streams(RGBD)(time, x), ("/boxes", flat_box(time + late, x, "7"))])

    for options in {"detector": "owl"}, {"detections": ("none",)}:
        assert [frame.detections for frame in read(recorded(), **options)[0]] == [None] * 3
    assert doubts(read(recorded())[1]) == ["--classes"]
    assert doubts(read(recorded(0.4))[1]) == ["--classes", "--detections none"]


SOLID_BOXES = {
    "metres": lambda x: ((-0.5, 0, 4 - x), (0.8, 0.8, 0.1)),
    "depthai": lambda x: ((38, 32, 0), (16, 16, 0.01), (-0.5, 0, 4 - x)),
    "pose alone": lambda x: ((0, 0, 0), (0, 0, 0), (-0.5, 0, 4 - x)),
}


@pytest.mark.parametrize("kind", SOLID_BOXES)
def test_3d_detections_are_placed_by_tf(read, caplog, kind):
    caplog.set_level("INFO", "waylog")

    def publish(time, x):
        return [("/boxes", m.boxes(time, EYE, "square", *SOLID_BOXES[kind](x)))]

    labels = [label for event in read(drive(publish))[0] for label in event.labels]
    assert [label.position for label in labels] == [pytest.approx(SQUARE)] * 3
    assert labels[0].size == (0.8 if kind == "metres" else None)
    assert "gives poses and detections" in caplog.text


def test_a_label_info_names_the_classes(read):
    def publish(time, x):
        names = [m.make("vision_msgs/VisionClass", 7, "square")]
        yield "/classes", m.make("vision_msgs/LabelInfo", m.header(time, ""), names, 0.5)
        yield "/boxes", m.boxes(time, EYE, "7", *SOLID_BOXES["metres"](x))

    assert {label.text for event in read(drive(publish))[0] for label in event.labels} == {"square"}


@pytest.mark.slow
@pytest.mark.parametrize("kinds", [["2d"], ["3d"], ["2d", "3d"]], ids=str)
def test_a_bag_with_its_own_detections_needs_no_model(memory, tmp_path, kinds):
    def publish(time, x):
        arrays = {"2d": flat_box(time, x), "3d": m.boxes(time, EYE, "square", *SOLID_BOXES["depthai"](x))}
        return [*streams(RGBD)(time, x), *((f"/cam/{kind}", arrays[kind]) for kind in kinds)]

    memory.ingest(bags.write(tmp_path / "b", drive(publish), store=m.store), every=1)
    [square] = memory.objects()
    assert (square.label, square.sightings) == ("square", 3)
    assert square.position == pytest.approx(SQUARE, abs=0.03)


def test_a_live_camera_wants_every_packet_of_its_video_though_foxgloves_have_no_header():
    rig = SensorRig([CameraTopics("/video")], FrameIds(None, None), IngestOptions(every=2))
    for number, data in packets("libx264"):
        time = START + number / 10
        assert rig.cameras[0].wants(time, is_depth=False)
        message = SimpleNamespace(timestamp=m.header(time, "").stamp, frame_id=EYE, data=data, format="h264")
        rig.take_image("/video", with_header(message), time)
    assert [frame.time - START for frame in rig.ready(np.inf)] == [0, 2]


@pytest.mark.parametrize("topic", ["/cam/mono_depth", "/cam/ir/depth"])
def test_depth_may_be_named_for_what_it_was_made_from(read, topic):
    assert_finds_the_square(read(drive(streams({**RGB, topic: "metres"})))[0])


def test_depth_that_is_aligned_to_another_device_keeps_its_own_pose(read):
    table = {"/rear/color/image_raw": "rgb", "/rear/color/camera_info": "info"}
    table["/front/aligned_depth_to_color/image_raw"] = "mm:near_optical"
    table["/front/aligned_depth_to_color/camera_info"] = "info:near_optical"
    frames, _ = read(drive(streams(table)))
    assert frames[0].depth_pose[:3] == pytest.approx((0.1, 0, 0))


@pytest.mark.parametrize("every", [0, 1])
def test_an_image_gets_its_own_boxes_where_the_images_before_it_are_missing(read, every):
    def publish(time, x):
        yield from streams(RGBD)(time, x) if round(x * 20) % 10 == 1 else ()
        yield from (("/boxes", flat_box(time - ago, x, f"{ago} s ago")) for ago in (0.06, 0.03, 0))

    frames, _ = read(drive(publish, range(22)), every=every)
    assert [frame.detections[0].text for frame in frames] == ["0 s ago"] * 3


@pytest.mark.parametrize(("offset", "options"), [(3, {}), (-3, {"clock": "receipt"}), (-3, {})])
def test_3d_detections_with_a_clock_of_their_own_are_placed_or_doubted(tmp_path, offset, options):
    def publish(time, x):
        return [("/boxes", m.boxes(time + offset, EYE, "square", *SOLID_BOXES["metres"](x)))]

    path = bags.write(tmp_path / "b", drive(publish, range(41)), store=m.store)
    with open_recording(path, IngestOptions(every=1, **options)) as recording:
        last = [event for event in recording.events if event.type == "labels"][-1]
    is_settled = offset > 0 or bool(options)
    assert (last.labels[0].position == pytest.approx(SQUARE)) == is_settled
    said = [choice.option for choice in recording.choices if choice.subject == "clock"]
    assert said == ["--clock stamps" if is_settled else "--clock receipt"]


@pytest.mark.parametrize(("frame", "late", "doubt"), [(EYE, 3, "--clock receipt"), ("unknown", 0, "--tf")])
def test_3d_detections_outside_tfs_times_are_told_from_those_outside_its_tree(read, frame, late, doubt):
    def publish(time, x):
        return [("/boxes", m.boxes(time - late, frame, "square", *SOLID_BOXES["metres"](x)))]

    assert doubts(read(drive(publish))[1]) == [doubt]


def test_an_origin_brings_no_model_to_a_bag_with_its_own_detections(read):
    def publish(time, x):
        return [*streams(RGBD)(time, x), ("/boxes", m.boxes(time, EYE, "square", *SOLID_BOXES["metres"](x)))]

    events, _ = read(drive(publish), origin=(1, 0, 0))
    assert {event.detector for event in events if event.type == "frame"} == {"none"}
