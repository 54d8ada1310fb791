"""The map's rules for appearance, on labels that bring their own vectors."""

import numpy as np
import pytest

from tests.appearance.stand_in import DIMENSIONS, direction
from tests.map.scenery import look, the, thing
from tests.support import frame, values
from waylog.projections.store.crop_vectors import CropVectors

COLOURS = {"red": 200, "green": 130, "blue": 60}


def appearance(colour, word=None):
    vector = (100 * direction(word or colour, DIMENSIONS)).astype(np.int8).tobytes()
    return {"vector": vector, "colours": bytes([128, COLOURS[colour], 128, 5, 5, 5]), "quality": 0.5}


def box(y, colour=None, x=2, word=None):
    return thing("box", x, y) | ({"appearance": appearance(colour, word)} if colour else {})


def region(y, **more):
    return thing("(unnamed)", 2, y) | {"appearance": appearance("red"), **more}


def sees(time, *seen, regions=None, **where):
    """A frame whose depth shows nothing to be gone."""
    pose, labels = look(time, *seen, wall=0, **where)
    return pose, labels | {"image_model": "lab/eyes", "regions": regions}


def test_a_chain_of_swaps_gives_no_object_two_sightings_of_one_frame(memory):
    """Blue is seen in its own place, so red stays in its own, and so it cannot be in green's."""
    memory.append(*sees(1, box(0, "red"), box(1, "blue"), box(-1, "green")))
    memory.append(*sees(100, box(0, "blue"), box(1), box(-1, "red")))
    boxes = sorted((each.position[1], each.sightings, each.status) for each in memory.objects())
    assert boxes == [(y, 2, "present") for y in (-1, 0, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(("drift", "red_status"), [(0, "missing"), (1, "present")])
@pytest.mark.parametrize("blue_time", [1, 2], ids=["seen together", "seen apart"])
def test_a_loop_closure_undoes_a_swap_only_if_it_was_drift(memory, blue_time, drift, red_status):
    red, blue = box(0, "red"), box(1, "blue")
    memory.append(*(sees(1, red, blue) if blue_time == 1 else (*sees(1, red), *sees(2, blue))))
    ids = [memory.near(2, y)[0].id for y in (0, 1)]
    memory.append(*sees(100, box(0, "blue")))
    memory.correct([{"time": time, "x": 0.01, "y": y} for time, y in ((1, 0), (2, 0), (100, drift))])
    assert [memory.show(id).object.status for id in ids] == [red_status, "present"]
    assert memory.verify().digest == memory.status().digest


@pytest.mark.parametrize(("colour", "count"), [("red", 1), ("blue", 2)])
def test_a_loop_closure_merges_only_things_of_like_colours(memory, colour, count):
    memory.append(*sees(1, box(0, "red")), *sees(100, box(1, colour)))
    memory.correct([{"time": 1, "x": 0, "y": 0}, {"time": 100, "x": 0, "y": -1}])
    assert len(memory.objects()) == count


def test_a_region_under_one_of_two_neighbours_does_not_part_them(memory):
    cup, bowl = (
        {"text": text, "position": [2, y, 0.75], "size": 0.1, "extent": [0.1] * 3}
        for text, y in (("cup", 0), ("bowl", 0.2))
    )
    memory.append(
        *sees(1, cup, bowl, regions=[region(0, position=[2, -0.05, 0.65], extent=[0.25, 0.2, 0.1])])
    )
    relations = memory.show(the(memory, "cup").id).relations
    assert [(each.relation, each.object.label) for each in relations] == [("next to", "bowl")]


def test_a_label_with_the_text_of_a_region_is_a_label_like_any_other(memory):
    for time in (1, 2, 3):
        memory.append(*sees(time, thing("(unnamed)", 2), regions=[region(0)]))
        memory.append(*frame(time + 0.5, 50, 0, "(unnamed)"))
    assert [(each.label, each.sightings) for each in memory.objects(all=True)] == [("(unnamed)", 3)] * 2
    assert (memory.status().objects, len(memory.find("(unnamed)").objects)) == (2, 2)


def test_a_region_that_took_a_name_by_a_merge_gets_the_sightings_of_that_name(memory):
    memory.append(*sees(1, thing("cup", 2, 1)), *sees(50, regions=[region(0)]))
    unnamed = {each["after"]["label"]: each["after"]["id"] for each in values(memory, "mutations")}[
        "(unnamed)"
    ]
    memory.merge(the(memory, "cup").id, unnamed)
    memory.append(*sees(100, thing("cup", 2)))
    assert [(each.id, each.label, each.sightings) for each in memory.objects()] == [(unnamed, "cup", 3)]


def test_changes_pair_many_boxes_and_read_no_crop_again_for_each_pair(memory, monkeypatch):
    rows, read, vector = range(20), [], CropVectors.vector
    memory.append(*sees(1, *(box(y, "red", word=f"box {y}") for y in rows)))
    memory.mark_missing([each.id for each in memory.objects()])
    memory.append(*sees(100, *(box(-y, "red", x=52, word=f"box {y}") for y in rows), x=50))
    monkeypatch.setattr(CropVectors, "vector", lambda *args: read.append(args) or vector(*args))
    moves = [change for change in memory.changes() if change.change == "moved"]
    assert sorted((move.start[1], move.object.position[1]) for move in moves) == [(y, -y) for y in rows]
    assert len(read) <= 3 * len(rows)


def test_a_search_leaves_out_a_model_whose_name_is_too_long_for_a_path(memory):
    pose, labels = sees(1, box(0, "red"))
    memory.append(pose, labels | {"image_model": "x" * 400})
    found = memory.find("box")
    assert (len(found.objects), "is not on this machine" in found.left_out) == (1, True)
