"""Relations from depth, in scenes of cuboids that a camera looks down on at 45 degrees."""

from functools import partial
from itertools import product

import numpy as np
import pytest

from tests.pixels.scenes import BLUE, RED, believed, image
from waylog.perception import pictures
from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import TrackingImage
from waylog.perception.tracking.depth import DepthRelations
from waylog.perception.tracking.general.scene import Scene
from waylog.perception.tracking.general.solids import SURE_FRAMES, Solids
from waylog.perception.tracking.relations import placement_claims
from waylog.perception.tracking.standing import StandingContainers
from waylog.perception.tracking.tracker import TrackedObject, Tracker
from waylog.perception.transform import RigidTransform
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.watches import Target, Watch

FOCAL, CENTRE = 200, (80, 45)
POSE = [0, -0.55, 0.6, -0.9238795, 0, 0, 0.3826834]
TABLE = np.array([[-2, -2, -0.1], [2, 2, 0]])


def cuboid(x=0.0, y=0.0, z=0.0, size=(0.04, 0.04, 0.04)):
    return np.array([x, y, z]) + np.multiply([[-0.5, -0.5, 0], [0.5, 0.5, 1]], size)


def crate(x=0.0):
    ends = [cuboid(x + side, size=(0.01, 0.17, 0.06)) for side in (-0.08, 0.08)]
    sides = [cuboid(x, side, size=(0.17, 0.01, 0.06)) for side in (-0.08, 0.08)]
    return [*ends, *sides, cuboid(x, size=(0.17, 0.17, 0.005))]


def frame_of(*cuboids, noise=0.002):
    camera, (rows, columns) = RigidTransform.of(POSE), np.indices((90, 160)) + 1e-6
    slopes = np.stack(
        [(columns - CENTRE[0]) / FOCAL, (rows - CENTRE[1]) / FOCAL, np.ones_like(rows)], axis=-1
    )
    rays, depth = slopes @ camera.rotation.T, np.full((90, 160), np.inf)
    for corners in (TABLE, *cuboids):
        crossings = (corners - camera.translation)[:, None, None] / rays
        enters, leaves = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
        depth = np.minimum(depth, np.where(enters <= leaves, enters, np.inf))
    depth += np.random.default_rng(0).normal(0, noise, depth.shape)
    png = pictures.encode_png((1000 * depth).astype(np.uint16))
    return FrameCaptured(image(), intrinsics=[FOCAL, FOCAL, *CENTRE], camera_pose=POSE, depth=png, time=0)


def tracked(target, cuboids):
    points = RigidTransform.of(POSE).inverse([corner for part in cuboids for corner in product(*part.T)])
    pixels = points[:, :2] / points[:, 2:] * FOCAL + CENTRE
    return TrackedObject(target, "seen", 1.0, Rect(*pixels.min(axis=0), *pixels.max(axis=0)), at_rest=True)


def verdict(block, holder, holds, depth=None, others=()):
    watch, depth = Watch((Target("block"), Target("holder", holds=holds))), depth or DepthRelations()
    objects = {"block": tracked(watch.things[0], [block]), "holder": tracked(watch.things[1], holder)}
    depth.see(DecodedFrame(frame_of(block, *holder, *others)), {})
    claims = placement_claims(watch, objects, partial(depth.agreement, objects.values()))
    return next((claim.value for claim in claims), None)


@pytest.mark.parametrize(
    ("block", "is_inside"),
    [
        pytest.param(cuboid(0, 0.02, 0.005), True, id="in it"),
        pytest.param(cuboid(0.05, 0.05, 0.005), True, id="in a corner"),
        pytest.param(cuboid(0, 0.02, 0.005, size=(0.05, 0.05, 0.18)), True, id="taller than it"),
        pytest.param(cuboid(0, -0.11), False, id="in front"),
        pytest.param(cuboid(0, 0.14, size=(0.04, 0.04, 0.09)), None, id="half hidden behind it"),
        pytest.param(cuboid(0.11, 0), False, id="beside"),
        pytest.param(cuboid(0, -0.06, 0.13), False, id="above"),
    ],
)
def test_a_block_is_inside_only_within_the_rim_and_below_it(block, is_inside):
    assert verdict(block, crate(), "inside") is is_inside


@pytest.mark.parametrize(
    ("block", "size", "is_on"),
    [
        pytest.param(cuboid(0.02, 0, 0.015), (0.16, 0.16, 0.015), True, id="on a plate"),
        pytest.param(cuboid(0, 0, 0.05), (0.05, 0.05, 0.05), True, id="stacked"),
        pytest.param(cuboid(0, 0, 0.002), (0.16, 0.16, 0.002), True, id="on a mat"),
        pytest.param(cuboid(0, 0.11), (0.16, 0.16, 0.015), False, id="behind a plate"),
        pytest.param(cuboid(0, -0.075), (0.1, 0.1, 0.1), False, id="in front of a box"),
        pytest.param(cuboid(0, -0.05, 0.1), (0.16, 0.16, 0.015), False, id="above a plate"),
    ],
)
def test_a_block_is_on_a_surface_only_over_it_and_level_with_it(block, size, is_on):
    assert verdict(block, [cuboid(size=size)], "on") is is_on


def test_a_container_keeps_its_shape_behind_an_arm_and_not_when_it_moves():
    depth, block = DepthRelations(), cuboid(0.04, 0.02, 0.005)
    arm = cuboid(-0.04, -0.08, 0.12, size=(0.09, 0.2, 0.05))
    assert verdict(block, crate(), "inside", depth)
    assert verdict(block, crate(), "inside", depth, others=[arm])
    assert verdict(block, crate(-0.1), "inside", depth) is False


def test_a_container_needs_no_tracker_until_depth_shows_that_it_has_moved():
    boxes = [tracked(None, crate(x)).box for x in (0, 0, 0.03)]
    target = Target("crate", list(boxes[0]), holds="inside")
    containers, tracker, standing, lefts = StandingContainers([target]), Tracker([target]), [], []
    for time, (x, box) in enumerate(zip((0, 0, 0.03), boxes, strict=True)):
        shot = TrackingImage(image((BLUE, box)), DecodedFrame(frame_of(*crate(x))))
        known = containers.follow(shot, time / 10, tracker.start)
        standing.append("crate" in known)
        lefts.append(tracker.follow(shot, time / 10, [], known)["crate"].box.left)
    assert standing == [True, True, False]
    assert lefts == pytest.approx([box.left for box in boxes], abs=3)


class BlindTrack:
    """A track whose model has lost it, so that only depth can find it."""

    def __init__(self, box):
        self.mask = np.zeros((90, 160), bool)
        self.mask[box.slices] = True

    def take(self, scene, mask):
        self.mask = mask

    def follow(self, *arguments):
        self.mask = None


@pytest.mark.parametrize(
    ("size", "colour", "is_found"),
    [(0.06, RED, True), (0.06, (120, 20, 20), True), (0.06, BLUE, False), (0.14, RED, False)],
)
def test_a_moved_thing_is_found_as_a_new_solid_of_its_size_and_hue(size, colour, is_found):
    def view(block, colour):
        return DecodedFrame(frame_of(block)), Scene(image((colour, tracked(None, [block]).box)))

    before, after = cuboid(-0.15, size=[0.06] * 3), cuboid(0.1, -0.03, size=[size] * 3)
    track, solids = BlindTrack(tracked(None, [before]).box), Solids(*view(before, RED))
    solids.add(track)
    for _ in range(SURE_FRAMES):
        solids.see(*view(after, colour))
    solids.follow(track, 0.25, *np.zeros((2, 90, 160), bool))
    assert (track.mask is not None) == solids.stands_free(track) == is_found
    assert not is_found or track.mask[tracked(None, [after]).box.grown(1.2).slices].sum() == track.mask.sum()


@pytest.mark.slow
@pytest.mark.parametrize("careful", [True, False])
def test_a_thing_that_the_gripper_holds_is_not_yet_placed(memory, careful):
    def sees(*times):
        seen = {
            "type": "relation",
            "source": "vision",
            "fact": ["inside", "block", "bowl"],
            "careful": careful,
        }
        memory.append(*({**seen, "time": time, "observation": f"frame {time}"} for time in times))

    grip = {"type": "relation", "source": "gripper", "fact": ["held", "block"]}
    memory.start_task(
        {"task": "tidy", "time": 0, "goals": [{"goal": "g", "fact": ["inside", "block", "bowl"]}]}
    )
    memory.append({**grip, "time": 1})
    sees(*range(2, 10))
    assert believed(memory) == {"held block" if careful else "inside block bowl"}
    assert [" let go" in candidate.reason for candidate in memory.tasks().candidates] == [True] * careful

    memory.append({**grip, "time": 20, "value": False})
    sees(*range(10, 20))  # The camera lags behind the gripper.
    assert ("inside block bowl" in believed(memory)) != careful
    sees(*range(21, 30))
    assert believed(memory) == {"inside block bowl"}
