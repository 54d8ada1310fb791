"""The detector, the building and the scorer of `waylog eval changes`."""

import math
from collections import Counter, defaultdict
from itertools import chain, combinations
from random import Random
from statistics import mean
from types import SimpleNamespace

import numpy as np
import pytest

from waylog.evaluation.changes.building import Building, PlacedObject, TrueChange
from waylog.evaluation.changes.camera import Pose2D
from waylog.evaluation.changes.detector import Detector, SimulatedBox
from waylog.evaluation.changes.error_model import CONFUSABLE
from waylog.evaluation.changes.patrol import Patrol
from waylog.evaluation.changes.scoring import ChangeScorer, error_shares

pytestmark = pytest.mark.slow


def patrol(seed, errors=True, rooms=12):
    building = Building(rng := Random(seed))
    robot = Patrol("ada", rng, Detector(building, seed, errors), 18)
    robot.drive(building, building.rooms[:rooms], 0)
    return robot


def boxes_of(robot):
    return [*chain(*robot.shown.values())]


@pytest.fixture(scope="module")
def robot():
    return patrol(0)


def test_a_seed_fixes_the_events():
    assert patrol(1, rooms=1).events == patrol(1, rooms=1).events != patrol(2, rooms=1).events


def test_without_errors_the_route_is_the_same_and_every_box_is_right():
    clean = patrol(1, errors=False, rooms=2)
    assert clean.keyframes == patrol(1, rooms=2).keyframes
    shares = error_shares(boxes_of(clean))
    assert shares.pop("boxes") > 50
    assert set(shares.values()) == {0}


def test_each_kind_of_error_has_a_real_detectors_share(robot):
    shares = error_shares(boxes_of(robot))
    assert all(0.03 <= shares[kind] < 0.12 for kind in ("misnamed", "false", "double"))
    assert 0.05 < shares["without_depth"] < 0.25


def test_wrong_names_come_again_and_are_mostly_confusable(robot):
    wrong = Counter((box.real, box.text) for box in boxes_of(robot) if box.is_misnamed)
    assert sum(count for count in wrong.values() if count > 1) > wrong.total() / 2
    assert sum(text in CONFUSABLE[real.label] for real, text in wrong.elements()) > wrong.total() / 2


def test_false_boxes_recur_or_stray_with_scores_that_overlap_the_true_ones(robot):
    false = [box for box in boxes_of(robot) if box.real is None]
    true = [box.score for box in boxes_of(robot) if box.real]
    assert mean(box.score for box in false) < mean(true) < max(box.score for box in false)
    repeats = Counter(
        box.text for box in false if box.text in {decoy.text for decoy in robot.detector.decoys}
    )
    assert max(repeats.values()) >= 3
    assert repeats.total() < len(false)


def test_an_objects_error_in_position_does_not_average_out():
    building = Building(Random(0))
    detector, solids, errors = (
        Detector(building, 0, errors=True),
        np.array(building.solids),
        defaultdict(list),
    )
    for yaw in [*range(6)] * 50:
        pose = Pose2D(*building.rooms[0].point(0, 3), yaw)
        for box in detector.look(solids, pose)[0]:
            if box.real:
                errors[box.real].append(np.subtract(pose.to_map(box.point), box.real.position))
    assert mean(np.linalg.norm(np.median(error, axis=0)) for error in errors.values()) > 0.03


def test_a_box_without_depth_has_a_bearing_and_no_position():
    box = SimulatedBox("cup", 0.9, (3.0, 4.0, 0.0), 0.5, None, has_depth=False)
    label = box.label(Pose2D(7, 7, math.pi / 2))
    assert set(label) == {"text", "score", "box", "bearing", "spread"}
    assert (*label["bearing"], label["spread"]) == pytest.approx((-0.8, 0.6, 0, 0.1))


def test_in_a_crowded_building_things_stand_closer_and_people_stay():
    roomy, crowded = Building(Random(0)), Building(Random(0), is_crowded=True)

    def least_gap(building):
        return min(math.dist(a.position, b.position) for a, b in combinations(building.objects, 2))

    assert least_gap(crowded) < least_gap(roomy)
    room = roomy.rooms[0]
    assert crowded.people(room) == crowded.people(room)
    assert roomy.people(room) != roomy.people(room)


@pytest.mark.parametrize(
    ("reports", "correct", "wrong"),
    [
        ([("moved", "cup", 5, (0, 0, 0))], 1, 0),
        ([("missing", "cup", 0.4, None), ("appeared", "cup", 5, None)], 1, 0),
        ([("missing", "cup", 0, None)], 0, 0),
        ([("moved", "bowl", 5, (0, 0, 0))], 0, 1),
        ([("moved", "cup", 5.6, (0, 0, 0))], 0, 1),
        ([("moved", "cup", 5, (0, 0, 0)), ("appeared", "cup", 5, None)], 1, 1),
    ],
)
def test_a_move_needs_both_ends_under_the_true_name_however_it_is_told(reports, correct, wrong):
    changes = [
        SimpleNamespace(change=change, object=PlacedObject(label, (x, 0, 0)), start=start)
        for change, label, x, start in reports
    ]
    scorer = ChangeScorer(SimpleNamespace(changes=lambda since: changes), tolerance=0.5)
    scorer.judge([TrueChange(PlacedObject("cup", (0, 0, 0)), PlacedObject("cup", (5, 0, 0)))], since=0)
    assert (scorer.scores()["correct"], scorer.scores()["wrong"]) == (correct, wrong)
