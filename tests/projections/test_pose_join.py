import math

import pytest

from tests.support import caption, frame, labels, pose, reasons, values


def test_a_sighting_takes_the_interpolated_pose_and_turns_the_short_way(memory):
    memory.append(
        pose(10, 0, 0, yaw=3.0), labels(11, "cup"), caption(13, "A hall."), pose(14, 4, 8, z=4, yaw=-3.0)
    )
    [cup], [hall] = memory.objects(), memory.captions().captions
    assert (cup.position, hall.position) == ((1, 2, 1), (3, 6, 3))
    turn = math.tau - 6
    assert (cup.yaw, hall.yaw) == pytest.approx((3 + turn / 4, -3 - turn / 4))


def test_labels_wait_for_their_pose_across_a_restart(local):
    local.memory().append(labels(5, "cup"))
    memory = local.memory()
    assert (memory.status().waiting, memory.objects()) == (1, [])
    memory.append(pose(5, 1, 2))
    assert (memory.status().waiting, memory.objects()[0].position) == (0, (1, 2, 0))


def test_a_late_earlier_pose_also_releases_them(memory):
    memory.append(labels(5, "cup"), pose(6, 2, 0), pose(4, 0, 0))
    assert memory.objects()[0].position == (1, 0, 0)


def test_another_robots_pose_places_nothing(local, memory):
    assert memory.ingest(local.file([pose(5, robot="other"), labels(5, "cup")])).rejected == 1
    assert "has sent no pose" in reasons(memory)[0]


def test_what_no_pose_covers_is_rejected_with_its_line_and_reason(local, memory):
    events = [
        labels(9, "early"),
        pose(10),
        labels(12, "kept"),
        pose(15),
        labels(18, "gap"),
        pose(20.1),
        caption(21, "late"),
    ]
    assert memory.ingest(local.file(events)).rejected == 3
    assert [o.label for o in memory.objects()] == ["kept"]
    assert [(r["line"], r["excerpt"]) for r in values(memory, "rejects")] == [
        (1, "early"),
        (5, "gap"),
        (7, "late"),
    ]
    early, gap, late = reasons(memory)
    assert "first pose is at 10" in early
    assert "pose.gap" in gap
    assert "last pose is at 20.1" in late


def test_a_live_sighting_is_rejected_only_once_its_robots_poses_are_far_past(memory):
    memory.append(labels(0, "cup"), pose(60), pose(500, robot="other"))
    assert (memory.status().waiting, memory.status().rejects) == (1, 0)
    memory.append(pose(66))
    assert (memory.status().waiting, memory.status().rejects) == (0, 1)


def test_a_recording_does_not_give_up_on_a_live_robots_sightings(local, memory):
    memory.append(labels(0, "cup"))
    assert memory.ingest(local.file(frame(1000, 0, 0, "sofa"))).rejected == 0
    memory.append(pose(0))
    assert memory.status().objects == 2


def test_rejected_labels_are_placed_once_by_a_later_pose_or_a_wider_gap(local, memory):
    memory.ingest(local.file([labels(5, "cup"), pose(100), labels(105, "sofa"), pose(110)]))
    memory.ingest(local.file([pose(3.3), pose(8.3)]))
    assert [o.label for o in memory.objects()] == ["cup"]
    memory.settings({"pose.gap": 10})
    assert [(o.label, o.sightings) for o in memory.objects()] == [("cup", 1), ("sofa", 1)]
    assert memory.replay("again").digest == memory.status().digest


def test_a_file_that_gains_its_missing_poses_can_be_ingested_again(local, memory):
    assert memory.ingest(local.file([labels(5, "cup")])).rejected == 1
    assert memory.ingest(local.file(frame(5, 0, 0, "cup"))).rejected == 0
    memory.ingest(local.file([*frame(5, 0, 0, "cup"), pose(6)]))
    assert [(o.label, o.sightings) for o in memory.objects()] == [("cup", 1)]
