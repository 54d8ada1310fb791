"""Which records are live, in a scope that has both recordings and live robots."""

from tests.alerts.scenes import FIRE_EXIT, PALLET, rule
from tests.map.scenery import looks
from tests.support import frame, pose, values


def records(memory):
    return [(record["state"], record["live"]) for record in values(memory, "alerts")]


def test_an_alert_that_was_raised_live_is_cleared_live_whatever_has_been_read_since(local, memory):
    memory.append(FIRE_EXIT, rule(0), *looks([0], PALLET))
    memory.ingest(local.file([pose(1, 50, 50, robot="other")]))
    memory.alert("blocked", forget=True)
    assert records(memory) == [("raised", True), ("cleared", True)]


def test_a_raise_that_a_recording_took_is_repeated_with_the_next_live_input(local, memory):
    memory.append(FIRE_EXIT, rule(), *looks([0], PALLET))
    memory.ingest(local.file([pose(200, 50, 50)]))
    assert records(memory) == [("raised", False)]
    memory.append(pose(201, 50, 50), pose(202, 50, 50))
    assert records(memory) == [("raised", False), ("raised", True)]
    assert memory.verify().digest == memory.status().digest


def test_what_only_a_recording_showed_is_told_once_a_live_robot_sees_it(local, memory):
    recorded = [FIRE_EXIT, rule(0), rule(0, "crates", find="crate"), *frame(0, 2, 0, "pallet", "crate")]
    memory.ingest(local.file(recorded))
    memory.append(pose(1, 2, 0))
    memory.alert("crates", forget=True)
    assert records(memory) == [("raised", False), ("raised", False), ("cleared", False)]
    memory.append(*frame(2, 2, 0, "pallet"), *frame(3, 2, 0, "pallet"))
    memory.alert("blocked", forget=True)
    assert records(memory)[3:] == [("raised", True), ("cleared", True)]
