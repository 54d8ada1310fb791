import tarfile
from pathlib import Path

import pytest

from tests.faults import stoppers
from tests.faults.stoppers import STOPPERS, cup
from tests.support import frame, pose, reasons, values
from waylog import Memory, WaylogError

pytestmark = pytest.mark.slow


def assert_goes_on(memory):
    memory.append(*frame(100, 50, 50, "kettle"))
    assert memory.find("kettle").objects[0].position == (50, 50, 0)
    assert memory.status().faults == 0
    for state in memory.objects():
        assert state.sightings == len(memory.history(state.id).sightings)
    assert memory.status() == memory.rebuild()


@pytest.mark.parametrize("stop", STOPPERS)
def test_the_memory_goes_on(memory, stop):
    stop(memory)
    assert_goes_on(memory)


@pytest.mark.parametrize("stop", STOPPERS)
def test_a_home_that_format_1_left_stopped_opens_and_takes_more(tmp_path, stop):
    """Each home is what the input left under format 1, without its projections."""
    with tarfile.open(Path(__file__).with_name("stopped.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with Memory(tmp_path / stop.__name__, kafka="") as memory:
        assert_goes_on(memory)
        assert len(memory.objects()) > 1


def test_a_merged_object_takes_every_sighting_of_a_frame(memory):
    stoppers.merged_twins(memory)
    assert [chair.sightings for chair in memory.objects()] == [6]


def test_a_robot_drives_to_an_object_with_a_long_label(memory):
    stoppers.long_label(memory)
    [instruction] = values(memory, "instructions")
    assert instruction["destination"] == [3, 4, 0]
    memory.append(pose(2, 3, 4))
    assert memory.tasks().tasks[0].goals[0].status == "satisfied"


def test_an_undo_that_loop_closure_has_overtaken_says_so(memory):
    stoppers.undo_after_closure(memory)
    assert "regrouped since" in reasons(memory)[-1]
    with pytest.raises(WaylogError, match="regrouped since"):
        memory.undo()


@pytest.mark.parametrize("order", [1, -1])
def test_a_thing_that_is_missing_from_the_place_it_left_is_present(memory, order):
    memory.append(*cup(1, 2), *cup(2, 3))
    old, new = sorted(memory.objects(), key=lambda state: state.first_seen)
    memory.mark_missing(old.id)
    before = memory.objects()
    memory.merge(*[old.id, new.id][::order])
    [moved] = memory.objects()
    assert (moved.status, moved.position[0]) == ("present", 3)
    assert [change.change for change in memory.changes()] == ["appeared", "moved"]
    memory.undo()
    assert memory.objects() == before


def test_a_thing_that_is_missing_from_its_last_place_stays_missing(memory):
    memory.append(*cup(1, 2), *cup(2, 3))
    old, new = sorted(memory.objects(), key=lambda state: state.first_seen)
    memory.mark_missing(new.id)
    memory.merge(new.id, old.id)
    assert [state.status for state in memory.objects()] == ["missing"]


def test_a_thing_that_is_missing_from_both_places_stays_missing(memory):
    memory.append(*cup(1, 2), *cup(2, 3))
    ids = [state.id for state in memory.objects()]
    for id in ids:
        memory.mark_missing(id)
    memory.merge(*ids)
    assert [state.status for state in memory.objects()] == ["missing"]
