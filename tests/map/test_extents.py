"""A large thing that is seen in parts becomes one object of its whole size."""

import pytest

from tests.map.scenery import the
from tests.support import frame


def part(low, high, text="sofa", **details):
    """What is seen between two values of y, of a thing 3 m ahead."""
    return {"text": text, "position": [3, (low + high) / 2, 0.4], "extent": [0.9, high - low, 0.8], **details}


def width_only(low, high):
    return {"text": "sofa", "position": [3, (low + high) / 2, 0.4], "size": high - low, "score": 0.9}


def pan(*views, start=0):
    """The robot faces each view in turn for two frames, and the views are a minute apart."""
    events = []
    for number, seen in enumerate(views, start):
        for time in (60 * number, 60 * number + 1):
            events += frame(time, 0, seen[0]["position"][1], *seen)
    return events


def test_an_object_has_the_extent_that_was_measured_or_none(memory):
    memory.append(*frame(1, 0, 0, part(0, 2), {"text": "cup", "position": [1, 0, 1]}, "door"))
    assert the(memory, "sofa").extent == pytest.approx((0.9, 2, 0.8))
    assert the(memory, "cup").extent is the(memory, "door").extent is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "spans",
    [
        pytest.param([(0, 1.2), (0.6, 1.8), (1.2, 2.4)], id="from end to end"),
        pytest.param([(0, 2.4), (0, 0.7), (1.7, 2.4)], id="the whole and then its ends"),
        pytest.param([(0, 0.8), (1.6, 2.4), (0, 2.4)], id="its ends and then the whole"),
        pytest.param([(0, 1), (1.4, 2.4), (0.5, 1.9)], id="its ends and then its middle"),
    ],
)
@pytest.mark.parametrize("describe", [part, width_only])
def test_a_sofa_that_is_seen_in_parts_is_one_object(memory, describe, spans):
    memory.append(*pan(*([describe(*span)] for span in spans)))
    [sofa] = memory.objects(all=True)
    assert (sofa.sightings, sofa.moving) == (6, False)
    if describe is part:
        assert sofa.position == pytest.approx((3, 1.2, 0.4), abs=0.25)
        assert sofa.extent == pytest.approx((0.9, 2.4, 0.8), abs=0.4)


def test_a_camera_that_sweeps_along_a_table_sees_one_table_that_stands_still(memory):
    events = []
    for step in range(13):
        y = 0.25 * step
        events += frame(step / 2, 0, y, part(max(0, y - 0.7), min(3, y + 0.7), "table", score=0.9))
    memory.append(*events)
    [table] = memory.objects(all=True)
    assert not table.moving
    assert table.extent[1] == pytest.approx(3, abs=0.5)


def test_of_parts_that_were_seen_together_one_becomes_the_whole_and_one_is_doubted(memory):
    """Someone stands in front of the sofa at first, so that the detector draws a box on each side."""
    memory.append(
        *frame(0, 0, 0, part(0, 0.9), part(1.5, 2.4)),
        *(event for time in range(1, 12) for event in frame(time, 0, 0, part(0, 2.4))),
    )
    assert the(memory, "sofa").extent[1] == pytest.approx(2.4, abs=0.4)


def test_two_tables_that_are_seen_side_by_side_survive_one_box_round_both(memory):
    both = [part(0, 1.2, "table"), part(1.25, 2.45, "table")]
    memory.append(*pan(both, both), *frame(100, 0, 0, part(0, 2.45, "table")), *pan(both, start=2))
    assert sorted(table.position[1] for table in memory.objects()) == pytest.approx([0.6, 1.85], abs=0.2)


def test_a_sofa_does_not_swallow_what_lies_on_it(memory):
    book = {"text": "book", "position": [3, 1, 0.5], "extent": [0.2, 0.15, 0.03]}
    memory.append(*pan([part(0, 2.4)], [book], [part(0, 2.4)]))
    assert sorted((found.label, found.sightings) for found in memory.objects(all=True)) == [
        ("book", 2),
        ("sofa", 4),
    ]


def test_one_wild_box_does_not_set_the_extent(memory):
    spans = [*[(0, 2)] * 6, (-1.5, 3), *[(0, 2)] * 6]
    memory.append(*(event for time, span in enumerate(spans) for event in frame(time, 0, 0, part(*span))))
    assert the(memory, "sofa").extent[1] == pytest.approx(2, abs=0.5)


def test_joined_parts_keep_their_ids_and_are_audited_and_rebuilt_alike(memory):
    memory.append(*pan([part(0, 0.8)], [part(1.6, 2.4)]))
    ends = [end.id for end in memory.objects()]
    assert len(ends) == 2
    memory.append(*pan([part(0, 2.4)], start=2))
    assert {memory.history(end).merged_into or end for end in ends} == {the(memory, "sofa").id}
    audits = [memory.audit(mutation.offset) for mutation in memory.log("mutations")]
    *_, fusion = [audit for audit in audits if audit.rule == "graph.fuse"]
    assert {link.value["time"] for link in fusion.chain if link.topic == "labels"} & {120, 121}
    assert memory.status().digest == memory.rebuild().digest
