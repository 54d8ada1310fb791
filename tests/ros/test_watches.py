"""Which frames of a 30 Hz camera the node keeps while a task watches it, without ROS."""

import numpy as np

from tools.bags import START, Messages
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.message_conversion import MessageConverter
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.timestamps import ReceiptTime
from waylog.schemas.frames import Detection
from waylog.schemas.watches import Target, Watch

M, PIXELS = Messages(), np.zeros((8, 8, 3), np.uint8)
DETECTOR_LAG = 4


class Film:
    """Frames go by their numbers. A detector, if there is one, speaks late of every seventh."""

    def __init__(self, *, has_detector=False):
        self.converter = MessageConverter(
            NodeParameters(), [CameraTopics("/image")], FrameAlignment(None, None)
        )
        [self.camera] = self.converter.rig.cameras
        self.camera.has_detector, self.frames, self._next = has_detector, [], 0

    def watch(self, camera="/image", **fields):
        watch = Watch((Target("cup", colour="red"),), camera, **fields)
        self.converter.watches.watches = {"robot": {"watch": watch}} if camera else {}
        self.converter.watches.update(START + self._next / 30)
        return self

    def run(self, count):
        for number in range(self._next, self._next + count):
            now = START + number / 30
            self.converter.rig.take_image("/image", M.image(now, "optical", PIXELS, "rgb8"), now)
            if self.camera.has_detector and number % 7 == DETECTOR_LAG:
                self.camera.detected(now - DETECTOR_LAG / 30, [Detection("cup")])
            self.frames += self.converter.ready(ReceiptTime(now, now))
        self._next += count
        return self

    def numbers(self, condition=lambda frame: True):
        return [round(30 * (each.time - START)) for each in self.frames if condition(each)]


def is_for_models(frame):
    return not frame.watched or frame.watched.described


def test_every_frame_is_kept_for_as_long_as_the_watch_lasts_and_models_get_few():
    film = Film().run(100).watch().run(100).watch(None).run(100)
    assert film.numbers() == [0, 60, *range(100, 200), 260]
    assert film.numbers(lambda frame: frame.watched) == list(range(100, 200))
    assert film.numbers(is_for_models) == [0, 60, 100, 120, 180, 260]


def test_frames_outside_first_and_last_are_thinned():
    film = Film().watch(first=70, last=79).run(135)
    assert film.numbers() == [0, 60, *range(70, 80)]


def test_with_the_robots_own_detector_only_its_frames_are_described():
    film = Film(has_detector=True).run(3).watch().run(142)
    assert film.numbers() == list(range(3, 141))
    assert film.numbers(lambda frame: frame.watched.begins) == [3]
    assert film.numbers(is_for_models) == [7, 70, 133]
    assert film.numbers(lambda frame: frame.detections) == list(range(7, 141, 7))  # They say what to blank.


def test_a_watch_of_another_camera_is_reported_once(caplog):
    assert Film().watch("camera").run(61).numbers() == [0, 60]
    assert caplog.messages == ["A task watches the camera 'camera', and this node's cameras are: /image."]
