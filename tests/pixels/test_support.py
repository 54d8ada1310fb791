"""Relations from masks, as a camera sees them that looks down at a slant."""

import cv2
import numpy as np
import pytest

from waylog.perception.tracking.relations import placement_claims
from waylog.perception.tracking.silhouette import Silhouette, bounds_of, hull_of
from waylog.perception.tracking.tracker import TrackedObject
from waylog.perception.tracking.vanishing import VanishingTracker
from waylog.schemas.watches import Target, Watch


def seen(name, mask, holds=None, *, held=False, has_moved=True, visible_share=1.0):
    hull = hull_of(mask)
    shape = Silhouette(mask, hull, hull, visible_share, held, has_moved)
    return TrackedObject(Target(name, holds=holds), "seen", 1.0, bounds_of(hull), True, silhouette=shape)


def block(x, bottom, name="block", **more):
    corners = (x - 6, bottom - 12), (x + 6, bottom - 1)
    return seen(name, cv2.rectangle(np.zeros((100, 100), np.uint8), *corners, 1, -1) > 0, **more)


def dish(holds="on", **more):
    mask = cv2.ellipse(np.zeros((100, 100), np.uint8), (50, 60), (30, 15), 0, 0, 360, 1, -1) > 0
    return seen("dish", mask, holds, **more)


def by_name(*objects):
    return {tracked.target.name: tracked for tracked in objects}


@pytest.mark.parametrize(
    ("thing", "holder", "values"),
    [
        pytest.param(block(50, 62), dish(), [True], id="on a dish"),
        pytest.param(block(50, 45), dish(), [False], id="behind its rim"),
        pytest.param(block(50, 82), dish(), [False], id="in front of it"),
        pytest.param(block(50, 75), dish("inside"), [], id="against a bowl's front wall"),
        pytest.param(block(76, 47), dish(), [False], id="in a corner of its box"),
        pytest.param(block(50, 62, held=True), dish(), [], id="still in the gripper"),
        pytest.param(block(50, 50), block(50, 62, "base", holds="on"), [True], id="stacked"),
        pytest.param(block(50, 50, has_moved=False), block(50, 62, "base", holds="on"), [False], id="behind"),
    ],
)
def test_only_a_foot_on_the_holder_is_a_placement(thing, holder, values):
    claims = placement_claims(Watch((thing.target, holder.target)), by_name(thing, holder), lambda *_: None)
    assert [claim.value for claim in claims] == values


@pytest.mark.parametrize(
    ("bottom", "seconds", "visible_share", "is_inside"),
    [(62, 2, 1.0, True), (45, 2, 1.0, False), (62, 1, 1.0, False), (62, 2, 0.5, False)],
    ids=["sunk", "passed behind", "only just hidden", "under the arm"],
)
def test_a_thing_that_vanishes_in_a_container_is_inside(bottom, seconds, visible_share, is_inside):
    tracker, hidden = VanishingTracker(), TrackedObject(Target("block"), "hidden", 1.0)
    assert not list(tracker.claims(0, by_name(block(50, bottom), dish("inside"))))
    claims = tracker.claims(seconds, by_name(hidden, dish("inside", visible_share=visible_share)))
    assert [claim.fact for claim in claims] == [("inside", "block", "dish")] * is_inside


def test_a_container_that_comes_later_does_not_hold_what_vanished_there():
    tracker, hidden = VanishingTracker(), TrackedObject(Target("block"), "hidden", 1.0)
    list(tracker.claims(0, by_name(block(50, 62))))
    assert not list(tracker.claims(10, by_name(hidden, dish("inside"))))


@pytest.mark.parametrize(
    ("visible_share", "values"), [(1.0, [False]), (0.6, [])], ids=["bare", "under the arm"]
)
def test_a_thing_that_has_vanished_from_a_bare_dish_is_not_on_it(visible_share, values):
    tracker, hidden = VanishingTracker(), TrackedObject(Target("block"), "hidden", 1.0)
    list(tracker.claims(0, by_name(block(50, 66), dish())))
    claims = tracker.claims(2, by_name(hidden, dish(visible_share=visible_share)))
    assert [claim.value for claim in claims] == values
