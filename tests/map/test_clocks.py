"""Two robots whose clocks disagree."""

import pytest

from tests.map.scenery import looks, the, thing
from tests.support import frame, labels, pose, reasons, relation, report, task
from tests.tasks.bench import Bench

pytestmark = pytest.mark.slow

IN_2099 = 4_070_908_800
LEADS = [30, 43_200]


def facts(memory):
    return {" ".join(fact.fact) for fact in memory.tasks().facts if fact.status == "active"}


def sees(fact, *times, **more):
    return [relation(time, fact, observation=str(time), **more) for time in times]


def test_an_event_from_the_far_future_is_rejected_until_a_setting_lifts_that(local):
    memory, recording = local.memory(), local.file(frame(IN_2099, 1, 1, "cup"))
    assert memory.ingest(recording).rejected == 2
    assert "days ahead of both" in reasons(memory)[0]
    assert "clock.lead" in reasons(memory)[0]
    memory.replay("lifted", {"clock.lead": 1e11})
    assert the(local.memory(scope="lifted"), "cup").last_seen == IN_2099
    memory.settings({"clock.lead": 1e11})
    memory.append(*frame(IN_2099 + 1, 1, 1, "cup"))
    assert the(memory, "cup").last_seen == IN_2099 + 1


@pytest.mark.parametrize("lead", [*LEADS, IN_2099])
def test_another_robots_clock_does_not_keep_an_object_missing(memory, lead):
    memory.append(*frame(100, 0, 0, "cup"), pose(101), pose(101 + lead, robot="other"))
    memory.mark_missing(the(memory, "cup").id)
    memory.append(labels(100.5, "cup"))
    assert the(memory, "cup").status == "missing"
    memory.append(*frame(102, 0, 0, "cup"))
    assert the(memory, "cup").status == "present"


def test_an_executors_clock_does_not_keep_an_object_missing(memory):
    memory.append(*frame(100, 0, 0, "cup"), task("on cup tray"), report(1_700_000_000, "g1"))
    memory.mark_missing(the(memory, "cup").id)
    memory.append(*frame(101, 0, 0, "cup"))
    assert the(memory, "cup").status == "present"


@pytest.mark.parametrize("lead", [*LEADS, IN_2099])
def test_evidence_from_a_fast_clock_does_not_outweigh_what_comes_later(memory, lead):
    memory.append(task("on cup tray"), pose(100), *sees("on cup tray", 100 + lead, 101 + lead, robot="other"))
    memory.append(*sees("on cup table", 102, 103))
    assert facts(memory) == {"on cup table"}
    memory.append(*sees("on cup shelf", 90, 91))
    assert facts(memory) == {"on cup table"}
    if lead != IN_2099:
        memory.append(*sees("on cup tray", 104 + lead, 105 + lead, robot="other"))
        assert facts(memory) == {"on cup tray"}
        assert memory.replay("again").digest == memory.status().digest


def test_evidence_that_a_lost_network_held_up_is_still_late(memory):
    memory.append(task("on cup tray"), pose(100), *(pose(time, robot="other") for time in range(100, 160)))
    memory.append(*sees("on cup tray", 158, 159, robot="other"), *sees("on cup table", 110, 111))
    assert facts(memory) == {"on cup tray"}


@pytest.mark.parametrize("lead", LEADS)
def test_robots_see_things_go_and_return_whatever_their_clocks(memory, lead):
    memory.append(pose(99), *looks([100 + lead], thing("cup", 2), robot="other"))
    memory.append(*looks([101, 102, 103]))
    assert the(memory, "cup").status == "missing"
    memory.append(*looks([104], thing("cup", 2)))
    assert the(memory, "cup").status == "present"


def test_another_robots_clock_does_not_end_the_wait_for_evidence():
    bench = Bench("on cup tray").send(pose(0)).then("finished").send(pose(40_000, robot="other"))
    assert len(bench.instructions) == 1
    assert len(bench.send(pose(7)).instructions) == 2


def test_ask_and_show_agree_on_now(memory):
    memory.append(*frame(100, 0, 0, "cup"), *(pose(time, robot="other") for time in range(100, 701, 4)))
    assert memory.show(the(memory, "cup").id).age == 600
    assert "10 minutes before the newest record" in memory.ask("When did you see the cup?").text


@pytest.mark.parametrize("lead", LEADS)
def test_frames_that_lag_behind_their_poses_are_still_the_newest(memory, lead):
    memory.append(task("on cup tray"), pose(100), *sees("on cup tray", 100 + lead, 101 + lead, robot="other"))
    memory.append(pose(103.5), *sees("on cup table", 102, 103))
    assert facts(memory) == {"on cup table"}


def test_a_robot_that_pauses_does_not_make_anothers_backlog_new(memory):
    memory.append(task("on cup tray"), pose(100), *(pose(time, robot="other") for time in range(100, 160, 6)))
    memory.append(*sees("on cup tray", 160, 161, robot="other"), *sees("on cup table", 110, 111))
    assert facts(memory) == {"on cup tray"}


def test_a_tick_from_a_slow_clock_ends_only_its_own_robots_wait():
    bench = Bench("on cup tray").send(pose(0)).then("finished").send(pose(40_000, robot="other"))
    assert len(bench.send({"type": "tick", "time": 40_001, "robot": "other"}).instructions) == 1
    assert len(bench.send({"type": "tick", "time": 8}).instructions) == 2


@pytest.mark.parametrize("lead", LEADS)
def test_a_thing_goes_missing_at_the_time_of_the_robot_that_found_it_gone(memory, lead):
    memory.append(
        *looks([100], thing("cup", 2)), pose(100 + lead, 50, robot="other"), *looks([101, 102, 103])
    )
    assert [(change.change, change.time) for change in memory.changes()][-1] == ("missing", 101)
    assert [the(memory.at(time), "cup").status for time in (100.5, 104)] == ["present", "missing"]


def test_a_rejected_date_does_not_end_a_replay_or_a_query_of_the_past(local, memory):
    memory.append(*frame(100, 0, 0, "cup"), pose(IN_2099, robot="other"), task("on cup tray", time=1e9))
    memory.append(*frame(101, 0, 0, "cup"), *frame(300, 0, 0, "cup"))
    memory.replay("again", until=200)
    assert len(memory.at(200).tasks().tasks) == len(local.memory(scope="again").tasks().tasks) == 1


def test_a_scope_that_earlier_rules_began_in_the_future_can_be_replayed(local, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("waylog.processors.sequencer.RULES_VERSION", 3)
        (memory := local.memory()).append(*frame(IN_2099, 1, 1, "cup"), *frame(IN_2099 + 1, 1, 1, "cup"))
    assert the(memory, "cup").sightings == 2
    assert memory.replay("again").digest == memory.status().digest
