"""A watch under an overhead depth camera, whose depth and pose are as faulty as real ones."""

import cv2
import numpy as np
import pytest

from tests.pixels.scenes import BLUE, RED, image
from waylog.perception.tracking.general.solids import _Background
from waylog.perception.tracking.watch_tracker import WatchTracker
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.watches import Target, TracksSeen, Watch, Watched

DOWN = [0, 0, 1, 1, 0, 0, 0]
BLOCK, HOLDER, FLOOR, ARM = (72, 37, 88, 53), (50, 15, 110, 75), (54, 19, 106, 71), (45, 0, 115, 80)
SCENE = image((BLUE, HOLDER), (RED, BLOCK))


def depths(*readings):
    metres = np.ones((90, 160))
    for distance, (left, top, right, bottom) in readings:
        metres[top:bottom, left:right] = distance
    return metres


BOWL = depths((0.9, HOLDER), (0.99, FLOOR), (0.94, BLOCK))


class ColourSegmenter:
    """Stands in for the model, and segments the colour that is in the middle of the first box."""

    side = 112

    def __init__(self, box=None):
        self._box, self._colour = box, None

    def new_memory(self, box):
        return ColourSegmenter(box)

    def keep(self):
        pass

    def segment(self, picture):
        if self._colour is None:
            x, y = self._box.mean(axis=0).astype(int)
            self._colour = picture[y, x].astype(float)
        mask = np.linalg.norm(picture - self._colour, axis=2) < 45
        return np.where(mask, 10, -10).astype(np.float32), 8.0 if mask.any() else -5.0


class Watcher:
    def __init__(self, *things):
        self._watched = Watched("watch", Watch(things), True, False)
        self._tracker = WatchTracker(self._watched, None, ColourSegmenter)
        self.time, self.tracks, self.facts = 0, {}, {}

    def sees(self, shot, depth, pose=DOWN, intrinsics=(150, 150, 80, 45)):
        if isinstance(depth, np.ndarray):
            depth = cv2.imencode(".png", np.rint(1000 * depth).astype(np.uint16))[1].tobytes()
        frame = FrameCaptured(
            shot, depth=depth, intrinsics=list(intrinsics), camera_pose=pose, time=self.time
        )
        self.time += 0.25
        for event in self._tracker.track(frame, ()):
            if isinstance(event, TracksSeen):
                self.tracks = {track.name: track for track in event.tracks}
            else:
                self.facts[event.fact[0]] = event.value
        return self


def block_and(holds):
    return Watcher(Target("block", colour="red"), Target("holder", colour="blue", holds=holds))


@pytest.mark.parametrize("pose", [DOWN, [0, 0, 0, 0, 0, 0, 1]], ids=["overhead", "its own map"])
@pytest.mark.parametrize("height", [0.05, 0.15])
def test_a_block_that_shows_only_its_top_is_on_or_in_its_holder(pose, height):
    plate = depths((0.98, HOLDER), (0.98 - height, BLOCK))
    bowl = depths((0.95, HOLDER), (0.99, FLOOR), (0.99 - height, BLOCK))
    assert block_and("on").sees(SCENE, plate, pose).facts == {"on": True}
    assert block_and("inside").sees(SCENE, bowl, pose).facts == {"inside": True}


def test_a_block_is_not_on_a_plate_if_the_camera_sees_beneath_it():
    hanging = depths((0.98, HOLDER), (0.78, BLOCK))
    watcher = block_and("on")
    assert watcher.sees(SCENE, hanging, intrinsics=(300, 300, -60, 45)).facts != {"on": True}


def test_a_rim_is_forgotten_when_its_bowl_has_left_with_the_camera():
    watcher = block_and("inside")
    for x in (0, 0.9, 0.9, 0.9):
        assert watcher.sees(SCENE, BOWL, [x, *DOWN[1:]]).facts == {"inside": True}


@pytest.mark.parametrize(
    ("depth", "intrinsics"),
    [
        pytest.param(cv2.imencode(".png", np.full((90, 160), 9, np.uint8))[1], None, id="8 bits"),
        pytest.param(cv2.imencode(".tiff", np.full((90, 160), np.nan, np.float32))[1], None, id="NaN"),
        pytest.param(cv2.imencode(".png", np.full((50, 50), 900, np.uint16))[1], None, id="another shape"),
        pytest.param(np.frombuffer(b"no image", np.uint8), None, id="corrupt"),
        pytest.param(
            cv2.imencode(".png", (1000 * BOWL).astype(np.uint16))[1], (1, 1, 0.5, 0.5), id="no pixels"
        ),
    ],
)
def test_a_watch_goes_on_without_depth_that_cannot_be_used(depth, intrinsics):
    watcher = block_and("inside").sees(SCENE, depth.tobytes(), intrinsics=intrinsics or (150, 150, 80, 45))
    assert watcher.facts == {"inside": True}


@pytest.mark.parametrize(
    ("distance", "faults"),
    [
        pytest.param(0.96, [depths()], id="one frame sees through it"),
        pytest.param(0.96, [depths()] * 8, id="many do"),
        pytest.param(0.995, [1.02 * depths((0.995, BLOCK))], id="flat, and one frame is too far"),
        pytest.param(0.96, [1.02 * depths((0.96, BLOCK))] * 8, id="drift"),
        pytest.param(0.96, [None, 0 * depths()], id="no depth"),
    ],
)
def test_a_thing_in_plain_sight_stays_seen_when_depth_errs(distance, faults):
    watcher, true = Watcher(Target("block", list(BLOCK))), depths((distance, BLOCK))
    for depth in (true, true, *faults, *[true] * 4):
        assert watcher.sees(image((RED, BLOCK)), depth).tracks["block"].state == "seen"


def test_noise_and_holes_do_not_move_the_background():
    random = np.random.default_rng(0)
    frames = np.where(random.random((60, 40, 40)) < 0.1, np.nan, random.normal(1, 0.008, (60, 40, 40)))
    background = _Background(frames[0])
    for frame in frames[1:]:
        depth = background.update(frame)
    assert background.depth.mean() == pytest.approx(1, abs=0.002)
    assert np.mean(depth < background.depth * (1 - background.step)) < 0.01


@pytest.mark.parametrize(
    ("pose", "blind_frames"),
    [(None, 0), ([0.004, *DOWN[1:]], 0), (DOWN, 1), (DOWN, 10), ([0.1, *DOWN[1:]], 0)],
    ids=["no pose", "jitter", "no depth", "no depth for long", "another pose"],
)
def test_a_bin_is_not_taken_for_the_arm_that_covers_it_in_a_faulty_frame(pose, blind_frames):
    watcher, clear = Watcher(Target("bin", list(HOLDER), holds="inside")), image((BLUE, HOLDER))
    empty, covered, arm = depths((0.9, HOLDER), (0.99, FLOOR)), image(((20, 20, 20), ARM)), depths((0.6, ARM))
    watcher.sees(clear, empty).sees(covered, arm).sees(covered, arm, pose)
    for depth in [None] * blind_frames + [arm] * 3:
        watcher.sees(covered, depth)
    assert watcher.tracks["bin"].state == "hidden"
    for _ in range(4):
        watcher.sees(clear, empty)
    assert watcher.tracks["bin"].state == "seen"
    assert watcher.tracks["bin"].box == pytest.approx(HOLDER, abs=4)
