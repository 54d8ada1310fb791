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


def test_what_a_recording_raised_is_live_only_once_its_rule_is_set_anew(local, memory):
    memory.ingest(local.file([FIRE_EXIT, rule(0), *frame(0, 2, 0, "pallet")]))
    memory.append(*frame(2, 2, 0, "pallet"), *frame(3, 2, 0, "pallet"))
    assert records(memory) == [("raised", False)]
    memory.alert("blocked", forget=True)
    memory.alert("blocked", find="pallet", place="fire exit")
    assert records(memory)[1:] == [("cleared", False), ("raised", True)]
