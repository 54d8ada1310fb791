import math

import pytest

from tests.map.scenery import look, looks, statuses, the, thing
from tests.support import caption, frame, pose, relation, report, task, values
from waylog import WaylogError

pytestmark = pytest.mark.slow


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
    with pytest.raises(WaylogError, match="No pose of robot 'robot' covers"):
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


def test_a_merge_still_holds_after_a_correction(memory):
    memory.append(*looks([1, 2], thing("cup", 2), thing("book", 2, 0.5)))
    book, cup = the(memory, "book").id, the(memory, "cup").id
    memory.merge(book, cup)
    memory.correct([pose(1, 0, 3), pose(2, 0, 3)])
    memory.append(*look(5, thing("book", 2, 3.5), y=3))
    assert [(each.label, each.sightings) for each in memory.objects()] == [("cup", 5)]
    assert memory.history(book).merged_into == cup


def test_a_correction_is_of_the_robots_that_it_names_and_of_all_or_none(memory):
    memory.append(*look(1, thing("cup", 2)), *look(1, thing("book", 32), x=30, robot="scout"))
    with pytest.raises(WaylogError, match="robot 'nobody'"):
        memory.correct([pose(1, 5, 5), pose(1, robot="nobody")])
    poses = (pose(time, 40, robot="scout") for time in ("1970-01-01T00:00:01Z", 900))
    assert memory.correct(poses).poses == 1
    assert statuses(memory) == {("cup", 2): "present", ("book", 42): "present"}


@pytest.fixture
def annex(local):
    annex = local.memory(scope="annex")
    annex.append(*looks([1, 2], thing("cup", 2), thing("ghost", 3, 1)))
    annex.retract(the(annex, "ghost").id)
    annex.relabel(the(annex, "cup").id, "jug")
    return annex


def test_a_join_keeps_edits_under_a_new_robot_name_and_own_places_and_can_be_repeated(memory, annex):
    memory.append(pose(1))
    memory.name_place("hall", centre=(50, 0), radius=1)
    annex.name_place("Hall", centre=(0, 0), radius=1)
    assert memory.join("annex", (10, 0, 0), robot="guest").rejects == 0
    annex.append(*look(9, thing("lamp", 4)))
    memory.join("annex", (10, 0, 0), robot="guest")
    assert [(each.label, each.sightings) for each in memory.objects()] == [("jug", 2), ("lamp", 1)]
    assert [each.centre for each in memory.places()] == [[50, 0]]
    with pytest.raises(WaylogError, match="another origin"):
        memory.join("annex", (30, 0, 0), robot="guest")
    annex.append(pose(9, robot="second"))
    with pytest.raises(WaylogError, match="renames one robot"):
        memory.join("annex", (10, 0, 0), robot="guest")


def test_edits_hold_in_a_replay_that_leaves_out_the_first_sighting(local, annex):
    annex.replay("late", since=2)
    assert [each.label for each in local.memory(scope="late").objects()] == ["jug"]
