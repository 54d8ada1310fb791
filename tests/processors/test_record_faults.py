"""An unexpected error on one input costs that input. An error of the machine costs none."""

import errno

import numpy as np
import pytest

from tests.cameras.conftest import encoded
from tests.conftest import MODEL
from tests.processors.test_sequencer import Rig, pose, seen
from tests.support import pose as pose_fields
from tests.support import reasons
from waylog.perception import pipeline
from waylog.processors import sequencer, validation
from waylog.schemas.events import Origin, PoseMeasured


def failing(function, is_poison, error=None):
    def call(*arguments):
        if is_poison(*arguments):
            raise error or KeyError("poison")
        return function(*arguments)

    return call


@pytest.mark.parametrize("stage", ["intake", "admission", "model"])
def test_a_record_that_raises_is_refused_and_its_batch_goes_on(place, monkeypatch, stage):
    rig = Rig(place)

    def is_poison(value):
        return "poison" in repr(value) and "Refused" not in repr(value)

    module, name, function = {
        "intake": (validation, "with_ids", validation.with_ids),
        "admission": (sequencer, "content_hash", sequencer.content_hash),
        "model": (rig, "_embed", MODEL),
    }[stage]
    monkeypatch.setattr(module, name, failing(function, is_poison))
    rig.send(seen(2, "cup", "poison", number=2), seen(3, "cup", number=3))
    rig.ledger(0, after_reading=2)
    rig.send(pose(0, 0), seen(1, "sofa", number=1), pose(4, 4))
    events = rig.ledger(5)
    assert [event.type for event in events] == ["pose", "labels", "refused", "labels", "pose"]
    assert "KeyError: 'poison'" in events[2].reason
    assert [len(events[n].vectors[text]) for n, text in ((1, "sofa"), (3, "cup"))] == [384, 384]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), RuntimeError("a broken model")])
def test_an_error_that_is_not_the_records_refuses_nothing(local, monkeypatch, error):
    rig = Rig(local)
    rig.send(pose(0), seen(1, "cup"))
    with monkeypatch.context() as patch:
        patch.setattr(rig, "_embed", failing(MODEL, bool, error))
        with pytest.raises(type(error)):
            rig.ledger(2)
    rig.restart()
    assert sorted(event.type for event in rig.ledger(2)) == ["labels", "pose"]


def test_a_gap_before_the_highest_part_leaves_the_ledger_readable(local):
    rig = Rig(local)
    rig.send(PoseMeasured(0.0, 0.0, time=1.0, origin=Origin("source", 0, part=2**53)))
    rig.ledger(0, after_reading=1)
    rig.now += 5
    assert [event.type for event in rig.ledger(2)] == ["refused", "pose"]


def test_a_frame_that_raises_is_refused_and_its_camera_goes_on(memory, monkeypatch):
    poisoned = failing(pipeline.perceive, lambda frames, *_: any(frame.time == 2 for _, frame in frames))
    monkeypatch.setattr(pipeline, "perceive", poisoned)
    shot = {"type": "frame", "image": encoded(np.zeros((8, 8, 3), np.uint8))}
    for time in (1, 2, 3):
        memory.append(pose_fields(time))
    texts = {1: "cup", 2: "sofa", 3: "lamp"}
    memory.append(*({**shot, "time": time, "detections": [text]} for time, text in texts.items()))
    assert sorted(thing.label for thing in memory.objects()) == ["cup", "lamp"]
    [reason] = reasons(memory)
    assert "KeyError: 'poison'" in reason
