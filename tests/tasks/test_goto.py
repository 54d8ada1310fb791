"""Drives to a place, a point or a text."""

import math

import pytest

from tests.map.scenery import looks, thing
from tests.support import pose, reasons, values
from waylog import InvalidInputError, NotFoundError

pytestmark = pytest.mark.slow
ELL = [(10, 0), (20, 0), (20, 2), (12, 2), (12, 10), (10, 10)]


@pytest.fixture
def house(memory):
    memory.name_place("cafe", centre=(0, 10), radius=3)
    memory.name_place("Corridor", polygon=ELL)
    memory.append(
        *looks([1, 2], thing("red sofa", 42), x=40), *looks([20, 21], thing("sofa", 7), x=5), pose(30)
    )
    return memory


@pytest.mark.parametrize(
    ("target", "event", "destination"),
    [
        ("cafe", {"place": "cafe"}, [0, 10, math.pi / 2]),
        ("corridor", {"place": "corridor"}, [11, 6, math.atan2(6, 11)]),
        ("-3, 0", {"destination": [-3, 0]}, [-3, 0, math.pi]),
        ((1, 2, 3), {"destination": [1, 2, 3]}, [1, 2, 3]),
        ("sofa", {"find": "sofa"}, [5, 0, 0]),
        ("the red sofa", {"find": "the red sofa"}, [40, 0, 0]),
    ],
)
def test_a_call_and_an_event_lead_to_the_same_destination(house, target, event, destination):
    house.goto(target)
    house.append({"type": "goto", "time": 31, "task": "drive", **event})
    house.cancel_task(values(house, "instructions")[0]["task"])
    destinations = [instruction["destination"] for instruction in values(house, "instructions")]
    assert destinations == [pytest.approx(destination, abs=1e-5)] * 2


def test_a_robot_has_arrived_anywhere_in_the_place(house):
    house.goto("cafe")
    house.append(pose(40, 0, 7.5))
    [goal] = house.tasks().tasks[0].goals
    assert (goal.fact, goal.status) == (("near", "robot", "cafe"), "satisfied")


def test_the_command_takes_a_point_with_a_minus_sign(local):
    [drive] = local.run("goto", "-1.5,2")["tasks"]
    assert "(-1.50, 2.00)" in drive["active"]["instruction"]


def test_a_target_that_leads_nowhere_is_refused_with_the_cause(house):
    with pytest.raises(NotFoundError, match="no object 'piano', nor such a place"):
        house.goto("piano")
    for point in ("1,2,3,4", "1.2.3,4", (1,), (1, math.nan), (1, "y")):
        with pytest.raises(InvalidInputError):
            house.goto(point)
    house.append({"type": "goto", "time": 31, "task": "a", "place": "attic"})
    house.append({"type": "goto", "time": 31, "task": "b", "find": "piano"})
    assert [reason[:21] for reason in reasons(house)] == ["unknown place 'attic'", "the map has no 'piano"]


def test_the_scopes_only_robot_is_sent_and_among_several_one_must_be_named(memory):
    memory.append(pose(1, robot="rover"))
    assert memory.goto("1,2").tasks[0].robot == "rover"
    memory.append(pose(2, robot="scout"))
    with pytest.raises(InvalidInputError, match="rover, scout"):
        memory.goto("1,2")
