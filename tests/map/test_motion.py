"""Things that move are tracked, leave no trail, and do not drag what they pass."""

import random

import pytest

from tests.map.scenery import look, the
from tests.support import frame

pytestmark = pytest.mark.slow

PLAIN, FULL = {}, {"score": 0.9, "size": 0.5}
DETAILS = pytest.mark.parametrize("details", [PLAIN, FULL], ids=["plain", "score and size"])


def at(text, x, y, **details):
    return {"text": text, "position": [x, y, 1.0], **details}


def walk(*beside, speed=1.0, rate=1.0, steps=10, noise=0.0, **details):
    """A person crosses 4 m in front of a robot that stands still, and is abreast of it halfway."""
    rng, events = random.Random(0), []
    for step in range(steps):
        x, y = rng.gauss(4, noise), rng.gauss(speed * (step - steps // 2) / rate, noise)
        events += frame(step / rate, 0, 0, at("person", x, y, **details), *beside)
    return events


def people(memory):
    return [found for found in memory.objects() if found.label == "person"]


@DETAILS
@pytest.mark.parametrize(
    ("speed", "rate", "noise", "steps"),
    [
        (1, 1, 0, 10),
        (1, 1, 0.1, 10),
        (0.3, 1, 0.03, 15),
        (1.5, 1, 0.05, 10),
        (1.4, 10, 0.05, 30),
        (3, 5, 0.05, 15),
    ],
)
def test_a_person_who_walks_past_is_one_moving_object(memory, details, speed, rate, noise, steps):
    memory.append(*walk(speed=speed, rate=rate, noise=noise, steps=steps, **details))
    [person] = people(memory)
    assert person.moving
    assert person.position[1] == pytest.approx(speed * (steps - 1 - steps // 2) / rate, abs=0.4)


@pytest.mark.parametrize(
    "path",
    [
        pytest.param({time: (4, time) for time in (0, 1, 2, 3, 5, 6, 8, 9)}, id="is missed now and then"),
        pytest.param({time: (4 + max(0, time - 4), min(time, 4)) for time in range(9)}, id="turns a corner"),
        pytest.param({time: (4, 4 - abs(time - 4)) for time in range(9)}, id="turns back"),
        pytest.param({time: (4, max(0, time - 4)) for time in range(11)}, id="stands and then walks off"),
    ],
)
def test_a_person_leaves_no_trail_who(memory, path):
    events = []
    for time, (x, y) in path.items():
        events += frame(time, 0, 0, at("person", x, y, **FULL))
    memory.append(*events)
    assert len(people(memory)) <= 1


def test_a_person_who_walks_past_a_depth_camera_leaves_no_trail_of_objects_or_changes(memory):
    events = []
    for time in range(14):
        events += look(time, *[at("person", 5, time - 3, **FULL)] * (time < 6), wall=8)
    memory.append(*events)
    assert len(people(memory)) <= 1
    assert len({change.object.id for change in memory.changes()}) <= 1


def test_a_person_whom_the_robot_follows_is_one_object(memory):
    memory.append(*(event for time in range(10) for event in frame(time, time, 0, at("person", time + 2, 0))))
    assert len(people(memory)) == 1


@DETAILS
@pytest.mark.parametrize("paths", ["head on", "at right angles"])
def test_two_people_whose_paths_cross_stay_two_and_are_not_swapped(memory, details, paths):
    events = []
    for time in range(11):
        other = (4.6, 5 - time) if paths == "head on" else (time - 1.6, 0)
        events += frame(time, 0, 0, at("person", 4, time - 5, **details), at("person", *other, **details))
    memory.append(*events)
    assert len(people(memory)) == 2
    tracks = [memory.history(person.id).sightings for person in people(memory)]
    assert sorted({sighting.position[0] == 4 for sighting in track} == {True} for track in tracks) == [
        False,
        True,
    ]


@DETAILS
@pytest.mark.parametrize("text", ["chair", "person"])
def test_a_walker_does_not_drag_what_it_passes(memory, details, text):
    memory.append(*walk(at(text, 4.5, 0, **details), **details))
    [still] = [found for found in memory.objects() if not found.moving]
    assert (still.label, still.sightings) == (text, 10)
    assert still.position == pytest.approx((4.5, 0, 1), abs=0.01)
    assert len(memory.objects()) == 2


@DETAILS
def test_a_walker_does_not_join_what_it_hides(memory, details):
    events = []
    for time in range(10):
        chair = [at("chair", 4.2, 0, **details)] * (time != 5)
        events += frame(time, 0, 0, at("person", 4, time - 5, **details), *chair)
    memory.append(*events)
    assert the(memory, "chair").labels == {"chair": 1}
    assert the(memory, "chair").position == pytest.approx((4.2, 0, 1), abs=0.01)
    assert len(people(memory)) == 1


@DETAILS
def test_a_thing_that_stops_is_an_ordinary_object_again(memory, details):
    events = []
    for time in range(16):
        events += look(time, at("cart", 3, min(time, 3) - 1.5, **details), wall=8)
    memory.append(*events)
    [cart] = memory.objects()
    assert not cart.moving
    assert cart.position == pytest.approx((3, 1.5, 1), abs=0.1)
    memory.append(*look(600, at("cart", 3, 1.5, **details), wall=8))
    assert the(memory, "cart").sightings == cart.sightings + 1
    memory.append(*(event for time in (700, 701, 702) for event in look(time, wall=8)))
    assert the(memory, "cart").status == "missing"


def test_a_thing_that_is_out_of_sight_for_long_is_not_said_to_be_moving(memory):
    memory.append(*walk(), *frame(600, 0, 0, at("chair", 2, 0)))
    assert not any(found.moving for found in memory.objects(all=True))


@DETAILS
def test_noise_is_not_motion(memory, details):
    memory.append(*walk(speed=0, rate=5, noise=0.08, steps=25, **details))
    [person] = memory.objects(all=True)
    assert (person.moving, person.sightings) == (False, 25)


def test_tracking_is_audited_and_rebuilt_alike(memory):
    memory.append(*walk(noise=0.05), *frame(600, 0, 0, at("chair", 2, 0)))
    audits = [memory.audit(mutation.offset) for mutation in memory.log("mutations")]
    assert {"graph.track", "graph.lose"} <= {audit.rule for audit in audits}
    assert all(audit.rule and any(link.topic == "labels" for link in audit.chain) for audit in audits)
    assert memory.status().digest == memory.rebuild().digest


def test_a_large_thing_that_sets_off_slowly_leaves_nothing_behind(memory):
    path = [0] * 8 + [step / 2 for step in range(1, 8)]
    memory.append(
        *(event for t, y in enumerate(path) for event in frame(t, 0, 0, at("pallet", 3, y, size=1)))
    )
    [pallet] = memory.objects(all=True)
    assert (pallet.moving, pallet.position[1]) == (True, 3.5)


def test_a_loop_closure_does_not_join_a_passer_by_to_someone_who_stands(memory):
    memory.append(*frame(-100, 0, 9, at("person", 4, 7)), *walk(), *frame(600, 50, 0, at("chair", 52, 0)))
    memory.correct([{"time": time, "x": 0, "y": 3} for time in range(10)])
    assert [person.sightings for person in people(memory)] == [1]


@pytest.mark.parametrize("rate", [5, 10])
def test_a_thing_that_creeps_is_tracked_and_not_stretched(memory, rate):
    memory.append(*walk(speed=0.2, rate=rate, steps=6 * rate, extent=[0.6, 0.6, 0.8]))
    [person] = memory.objects(all=True)
    assert (person.moving, person.extent) == (True, [0.6, 0.6, 0.8])
