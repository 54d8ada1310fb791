"""What edits, changes and tasks rest on, when all else expires at once."""

import numpy as np
import pytest

from tests.cameras.conftest import encoded
from tests.map.scenery import looks, the, thing
from tests.support import pose, task, values
from tests.tasks.test_map_evidence import BESIDE, ON, goals, rgbd, see, start, tray
from waylog.evaluation.changes.camera import CAMERA_HEIGHT

pytestmark = pytest.mark.slow
CUP, LAMP = thing("cup", 2), thing("lamp", 3, 1)


def film(memory, times, *seen):
    image, detections = encoded(np.zeros((24, 32, 3), np.uint8)), [{"text": text} for text in seen]
    frames = ({"type": "frame", "time": time, "image": image, "detections": detections} for time in times)
    memory.append(*(event for frame in frames for event in (pose(frame["time"]), frame)))


def frames_left(memory):
    memory.retention(frames=0)
    return [frame["time"] for frame in values(memory, "frames")]


def test_an_object_keeps_its_last_frame_until_it_is_seen_again(memory):
    film(memory, [0, 60, 120], "cup", "sofa")
    film(memory, [180, 240], "sofa")
    assert frames_left(memory) == [0, 120, 240]
    memory.confirm(the(memory, "cup").id)
    film(memory, [300, 360], "cup", "sofa")
    assert frames_left(memory) == [0, 120, 360]
    assert memory.retention(frames="forever").expired_until == {"frames": 360}


def test_what_is_ignored_keeps_no_last_frame(memory):
    memory.ignore("person")
    film(memory, [0, 60], "person")
    assert frames_left(memory) == []


@pytest.mark.parametrize("edit", ["merge", "bind"])
def test_the_last_frame_of_each_object_of_an_edit_stays(memory, edit):
    film(memory, [0, 60, 120], "cup", "sofa")
    film(memory, [180, 240], "sofa")
    cup, sofa = the(memory, "cup").id, the(memory, "sofa").id
    memory.append(task("on cup tray", time=240))
    memory.merge(cup, sofa) if edit == "merge" else memory.bind("cup", cup)
    film(memory, [300, 360], "cup", "sofa")
    assert 120 in frames_left(memory)


def test_what_a_task_rests_on_stays(memory):
    see(memory, [1, 2], BESIDE, tray())
    start(memory, "on cup tray", time=3)
    see(memory, range(10, 40), ON, tray())
    assert goals(memory) == ["satisfied"]
    memory.cancel_task("tidy")
    see(memory, range(40, 70), ON, tray())
    before = memory.tasks(), memory.why("on cup tray"), values(memory, "instructions")
    changes = [mutation for mutation in values(memory, "mutations") if mutation["type"] != "object"]
    memory.retention(sightings=0, mutations=0, inputs=0)
    assert (memory.tasks(), memory.why("on cup tray"), values(memory, "instructions")) == before
    assert [mutation for mutation in values(memory, "mutations") if mutation["type"] != "object"] == changes
    history = memory.history(the(memory, "cup").id)
    cited = {offset for support in before[1].supports for offset in support.evidence.offsets}
    cited.update([mutation for mutation in changes if mutation["type"] == "fact"][-1]["causes"])
    assert history.expired
    assert cited <= {sighting.offset for sighting in history.sightings}


def test_the_frames_that_a_task_rests_on_stay(memory):
    top = CAMERA_HEIGHT - 0.5
    solids = {"table": ((1.4, -0.4, top - 0.03), (2.1, 0.4, top))}
    solids["cup"] = (1.65, -0.05, top), (1.75, 0.05, top + 0.14)
    memory.append(*rgbd(1, **solids), *rgbd(2, **solids))
    start(memory, "on cup table", bind=("cup", "table"), time=3)
    memory.append(*(event for time in range(10, 15) for event in rgbd(time, **solids)))
    memory.cancel_task("tidy")
    memory.append(*(event for time in range(20, 23) for event in rgbd(time, **solids)))
    [support] = memory.why("on cup table").supports
    assert frames_left(memory) == [1, 2, 13, 14, 22]
    assert [memory.audit(offset, topic="ledger").frame for offset in support.evidence.offsets] == [
        "stored"
    ] * 2


def test_a_correction_leaves_an_absence_whose_first_views_have_expired(memory):
    memory.append(*looks(range(0, 300, 30), CUP, LAMP), *looks([300, 330], LAMP))
    memory.retention(sightings=0)
    memory.retention(sightings="forever")
    memory.append(*looks([360], LAMP))
    changes = [(change.change, change.time) for change in memory.changes()]
    assert the(memory, "cup").status == "missing"
    memory.correct([{"time": time, "x": 0.05, "y": 0} for time in range(0, 390, 30)])
    assert [(change.change, change.time) for change in memory.changes()] == changes


def test_a_correction_among_the_views_of_an_absence_leaves_it(memory):
    memory.append(*looks(range(0, 300, 30), CUP, LAMP), *looks([300, 330, 360], LAMP))
    changes = [(change.change, change.time) for change in memory.changes()]
    memory.correct([{"time": time, "x": 0.05, "y": 0} for time in [360]])
    assert [(change.change, change.time) for change in memory.changes()] == changes
