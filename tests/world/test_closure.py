import math

import pytest

from tests.support import caption, frame, pose, relation, report, task, values
from tests.world.scenery import look, looks, statuses, the, thing
from waylog import WaylogError


def drifted(memory, *things):
    """The robot comes back to the origin, and believes itself a metre to the left of it."""
    first = [thing(text, 2, y) for text, y in things]
    again = [thing(text, 2, y + 1) for text, y in things]
    memory.append(*looks([1, 2], *first), *looks([10, 11, 12], *again, y=1), caption(11.5, "A kitchen."))
    return [pose(10), pose(12)]


def test_a_correction_moves_sightings_and_captions_and_mends_what_drift_made(local, memory):
    truth = local.file(drifted(memory, ("cup", 0)))
    assert sorted(each.status for each in memory.objects()) == ["missing", "present"]
    assert memory.correct(truth).merged == 1
    cup = the(memory, "cup")
    assert (cup.position[:2], cup.sightings, cup.status) == ((2, 0), 5, "present")
    assert memory.captions("kitchen").captions[0].position == (0, 0, 0)
    assert memory.changes(since=5) == []

    digest, mutations = memory.status().digest, values(memory, "mutations")
    memory.correct(truth)
    assert (memory.status().digest, values(memory, "mutations")) == (digest, mutations)


def test_a_correction_parts_neighbours_that_drift_laid_over_each_other(local, memory):
    memory.correct(local.file(drifted(memory, ("cup", 0), ("cup", 1))))
    found = sorted((each.position[1], each.sightings, each.status) for each in memory.objects())
    assert found == [(0, 5, "present"), (1, 5, "present")]


def test_a_correction_of_times_without_poses_is_refused(memory):
    memory.append(*frame(1, 0, 0, "cup"))
    with pytest.raises(WaylogError, match="no pose of robot 'robot' covers"):
        memory.correct([{"time": 500, "x": 0, "y": 0}])


def test_a_transform_joins_one_scope_to_another_once(local):
    here, there = local.memory(), local.memory(scope="annex")
    here.append(*look(1, thing("cup", 10, 2)))
    there.append(*look(100, thing("cup", 2), thing("book", 3)))
    for _ in range(2):
        here.join("annex", (10, 0, math.pi / 2))
        found = {each.label: (*map(round, each.position[:2]), each.sightings) for each in here.objects()}
        assert found == {"cup": (10, 2, 2), "book": (10, 3, 1)}


def test_diff_pairs_objects_by_their_sightings(memory):
    memory.append(*frame(1, 0, 0, "cup", "sofa"), *frame(2, 3, 0, "cup"), *frame(60, 40, 0, "door"))
    memory.replay("tight", {"graph.radius": 1}, until=30)
    diff = memory.diff("default", "tight")
    assert [each.after.label for each in diff.added] == ["cup"]
    assert [each.before.label for each in diff.removed] == ["door"]
    assert [(each.before.sightings, each.after.sightings) for each in diff.changed] == [(2, 1)]
    assert statuses(memory) == {("cup", 1.5): "present", ("sofa", 0): "present", ("door", 40): "present"}


def test_a_looser_gate_accepts_refused_evidence_and_diff_marks_where_the_reports_stop_applying(local, memory):
    def seen(time, fact, **more):
        return [relation(time + n, fact, observation=f"{time}.{n}", **more) for n in (0, 1)]

    events = [
        task("inside block bowl", "on bowl tray", "at box shelf"),
        *seen(1, "inside block bowl"),
        report(3, "g1"),
        *seen(4, "on block table", confidence=0.6),
        *seen(6, "on bowl tray"),
        report(8, "g2"),
        *seen(9, "at box shelf"),
        report(11, "g3"),
    ]
    memory.ingest(local.file(events))
    memory.replay("loose", {"gate.confidence": 0.5})
    diff = memory.diff("default", "loose")
    assert {each.kind for each in diff.added} == {"fact", "repair"}
    [fork] = diff.diverged
    assert (fork.before.goal, fork.after.goal, fork.time, fork.reports) == ("g3", "g1", 8, 1)
