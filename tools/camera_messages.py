"""The messages that camera drivers, codecs and detectors publish, for the tests and the fuzzer."""

import io
import struct
import zlib
from fractions import Fraction
from itertools import groupby

import av
import numpy as np
from PIL import Image
from rosbags.typesys import get_types_from_msg

from tools import bags
from waylog.connectors.bags.message_types import typestore


class CameraMessages(bags.Messages):
    """`layout` is that of vision_msgs. The messages are of its `store`."""

    def __init__(self, layout="current"):
        self.ros1, self.layout = layout == "noetic", layout
        self.store = typestore(layout, self.ros1)
        if self.ros1:
            transforms = "geometry_msgs/TransformStamped[] transforms"
            self.store.register(get_types_from_msg(transforms, "tf2_msgs/msg/TFMessage"))

    def make(self, name, *fields):
        return self.store.types[name.replace("/", "/msg/")](*fields)

    def compressed(self, time, frame, format, data):
        return self.make("sensor_msgs/CompressedImage", self.header(time, frame), format, _bytes(data))

    def file(self, time, frame, pixels, format, kind="PNG", prefix=b""):
        Image.fromarray(pixels).save(buffer := io.BytesIO(), kind)
        return self.compressed(time, frame, format, prefix + buffer.getvalue())

    def zstd(self, time, frame, pixels, encoding):
        head = struct.pack("<IIBII", *pixels.shape[:2], 0, pixels[0].nbytes, len(encoding))
        return self.compressed(
            time, frame, "zstd", head + encoding.encode() + zlib.compress(pixels.tobytes())
        )

    def rvl(self, time, frame, millimetres):
        return self.compressed(time, frame, "16UC1; compressedDepth rvl", bytes(12) + rvl(millimetres))

    def packet(self, time, frame, format, data, kind="ffmpeg"):
        header = self.header(time, frame)
        if kind == "foxglove":
            header = self.make("foxglove_msgs/Header", header.stamp, frame)
            return self.make("foxglove_msgs/CompressedVideo", header, _bytes(data), format)
        if kind == "image":
            return self.compressed(time, frame, format, data)
        fields = header, 0, 0, format, 0, 0, *[False] * (not self.ros1), _bytes(data)
        return self.make("ffmpeg_image_transport_msgs/FFMPEGPacket", *fields)

    def cloud(self, time, frame, points):
        """`points` are rows of x, y and z, or an image of them. Each is padded, as for a colour."""
        points = np.asarray(points if points.ndim == 3 else points[None], "<f4")
        padded, (height, width) = np.pad(points, ((0, 0), (0, 0), (0, 5))), points.shape[:2]
        fields = [self.make("sensor_msgs/PointField", axis, 4 * n, 7, 1) for n, axis in enumerate("xyz")]
        layout = height, width, fields, False, 32, 32 * width, _bytes(padded.tobytes()), False
        return self.make("sensor_msgs/PointCloud2", self.header(time, frame), *layout)

    def disparity(self, time, frame, metres, focal):
        image = self.image(time, frame, (focal * 0.1 / metres).astype("<f4"), "32FC1")
        region = self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        return self.make("stereo_msgs/DisparityImage", image.header, image, focal, 0.1, region, 0, 64, 0.1)

    def boxes(self, time, frame, name, centre, size, position=(0, 0, 0)):
        """One detection, which is 2D or 3D as its `size` is."""
        header, is_flat = self.header(time, frame), len(size) == 2
        pose = self.make("geometry_msgs/PoseWithCovariance", self._pose(position), np.zeros(36))
        result = self.make("vision_msgs/Result", self.make("vision_msgs/ObjectHypothesis", name, 0.9), pose)
        if is_flat:
            middle = self.make("vision_msgs/Pose2D", self.make("vision_msgs/Point2D", *centre), 0)
            box = self.make("vision_msgs/BoundingBox2D", middle, *size)
            source = self.image(time, frame, np.zeros((1, 1), "u1"), "mono8")
        else:
            sides = self.make("geometry_msgs/Vector3", *size)
            box = self.make("vision_msgs/BoundingBox3D", self._pose(centre), sides)
            source = self.cloud(time, frame, np.zeros((1, 3)))
        rest = {"current": [""], "foxy": [source, False, ""], "noetic": [source]}[self.layout]
        kind = f"vision_msgs/Detection{len(size)}D"
        return self.make(f"{kind}Array", header, [self.make(kind, header, [result], box, *rest)])

    def _pose(self, position):
        turn = self.make("geometry_msgs/Quaternion", 0, 0, 0, 1)
        return self.make("geometry_msgs/Pose", self.make("geometry_msgs/Point", *position), turn)


def rvl(pixels):
    """Wilson's encoder, a pixel at a time."""
    runs = [list(run) for _, run in groupby(pixels.ravel().tolist(), bool)]
    runs = [[], *runs] if runs[0][0] else runs
    numbers, last, nibbles = [], 0, []
    for zeros, values in zip(runs[::2], [*runs[1::2], []], strict=False):
        numbers += len(zeros), len(values)
        for value in values:
            signed = value - 65536 * (value > 32767)
            numbers.append(2 * (signed - last) if signed >= last else 2 * (last - signed) - 1)
            last = signed
    for number in numbers:
        digits = [int(digit) for digit in reversed(f"{number:o}")]
        nibbles += *(digit | 8 for digit in digits[:-1]), digits[-1]
    text = "".join(f"{nibble:x}" for nibble in nibbles + [0] * (-len(nibbles) % 8))
    return (
        struct.pack("<II", *pixels.shape[::-1])
        + np.frombuffer(bytes.fromhex(text), ">u4").byteswap().tobytes()
    )


def video_packets(pictures, encoder="libx264", b_frames=0, keyframes=10, repeats_headers=True):
    """The number of each packet's picture, and its bytes, in the order of sending."""
    coder = av.CodecContext.create(encoder, "w")
    (coder.height, coder.width, _), coder.pix_fmt = pictures[0].shape, "yuv420p"
    coder.time_base, coder.thread_count = Fraction(1, 10), 1
    settings = f"bframes={b_frames}:b-adapt=0:keyint={keyframes}:scenecut=0"
    settings += ":log-level=none:pools=none" * (encoder == "libx265")
    coder.options = {"preset": "ultrafast", f"{encoder[3:]}-params": settings}
    frames = [av.VideoFrame.from_ndarray(pixels, "rgb24") for pixels in pictures]
    for number, frame in enumerate(frames):
        frame.pts = number
    packets = [(packet.pts, bytes(packet)) for frame in (*frames, None) for packet in coder.encode(frame)]
    if not repeats_headers:
        packets[1:] = [(n, data[max(0, data.find(b"\0\0\1\x65")) :]) for n, data in packets[1:]]
    return packets


def every_kind():
    """Short drives, each with another kind of picture, depth and detections."""
    m, rows = CameraMessages(), np.arange(256).reshape(16, 16)
    colour, millimetres = np.dstack([rows.astype("u1")] * 3), (rows % 7 * (900 + rows)).astype("<u2")
    points = np.dstack((rows % 16 / 8 - 1, rows // 16 / 8 - 1, rows * 0 + 2))
    h264, h265 = (video_packets([colour] * 4, encoder, 1, 2) for encoder in ("libx264", "libx265"))
    kinds = (
        lambda n, *at: (m.zstd(*at, colour, "rgb8"), m.rvl(*at, millimetres), ("1", (8, 8), (4, 4))),
        lambda n, *at: (m.packet(*at, "h264", h264[n][1]), m.cloud(*at, points), ("a", (0, 0, 2), (1, 1, 1))),
        lambda n, *at: (
            m.packet(*at, "h265", h265[n][1], "foxglove"),
            m.zstd(*at, millimetres, "16UC1"),
            ("a", (8, 8, 0), (6, 6, 0), (0, 0, 2)),
        ),
        lambda n, *at: (m.image(*at, colour, "rgb8"), m.disparity(*at, rows + 1, 16), ("a", (8, 8), (4, 4))),
    )
    drives = []
    for kind in kinds:
        drives.append([("/tf_static", 1, m.tf(0, ("base_link", "optical", bags.BASE_TO_OPTICAL)))])
        for number in range(4):
            at = 1 + number / 10, "optical"
            (picture, depth, box), info = kind(number, *at), m.info(*at, 16, 16, 16)
            info.d[0], info.roi.do_rectify, info.roi.width, info.roi.height = 0.1, True, 12, 12
            messages = {"/tf": m.tf(at[0], ("map", "base_link", bags.MOUNT)), "/a/camera_info": info}
            messages |= {"/a/image": picture, "/a/depth_rect": depth, "/a/boxes": m.boxes(*at, *box)}
            drives[-1] += [(topic, at[0], message) for topic, message in messages.items()]
    return drives


def _bytes(data):
    return np.frombuffer(data, np.uint8)
