"""Deadlines, schedules and repair windows, on the ledger's clock."""

import pytest

from tests.support import pose
from tests.tasks.bench import Bench
from tests.tasks.jobs import MILK, job
from tests.tasks.test_steps import CLOSE, OPEN, PUT, STORED
from waylog.projections.tasks.timetable import parse_schedule, parse_window, zone_named
from waylog.schemas.task_records import PlanChanged
from waylog.schemas.times import to_iso, to_seconds

HOUR = 3600


def tick(bench, time):
    bench.time = time
    return bench.send({"type": "tick", "time": time})


def test_an_unmet_task_is_reported_late_once_and_goes_on():
    bench = Bench().send(job("a: on cup tray once", deadline="1970-01-01T00:01:40Z"))
    assert [tick(bench, time).task().late for time in (100, 101, 200)] == [False, True, True]
    assert [output.rule for output in bench.outputs if isinstance(output, PlanChanged)][1:] == ["task.late"]
    assert (bench.then("on cup tray", "finished").task().status, bench.task().late) == ("done", True)


def test_a_task_that_waits_in_the_queue_can_be_late_and_one_that_was_met_cannot():
    bench = Bench().send(job("a: on cup tray", deadline=50, priority=1)).then("on cup tray", "finished")
    bench.then("on cup floor").send(job("a: held box once", name="other", deadline=50, priority=0))
    assert (tick(bench, 60).task().late, bench.task("other").late) == (False, True)


def test_a_task_repeats_on_its_schedule_and_missed_runs_make_one():
    bench = Bench().send(job("a: on cup tray once", schedule="every 2 hours"))
    bench.then("on cup tray", "finished", "on cup floor")
    assert (bench.task().status, bench.task().next_run, len(bench.texts)) == ("scheduled", 2 * HOUR, 1)
    tick(bench, 7 * HOUR).then("on cup tray", "finished")
    assert (bench.task().status, bench.task().next_run, bench.repairs) == ("scheduled", 8 * HOUR, [])
    assert len({instruction.id for instruction in bench.instructions}) == 2
    bench.then("on cup floor").command("cancel")
    assert len(tick(bench, 9 * HOUR).texts) == 2


def test_a_run_is_late_when_the_next_is_due_and_one_that_failed_begins_afresh():
    bench = Bench().send(job("a: on cup tray once", schedule="every hour"))
    assert (tick(bench, HOUR).task().late, len(bench.texts)) == (True, 1)
    assert bench.then("failed", "failed", "failed").goals == ["failed"]
    assert (tick(bench, 2 * HOUR).plan, bench.task().late) == (["a"], False)


def test_a_scheduled_task_waits_for_its_time_and_takes_over_from_nothing():
    bench = Bench("held box").send(job("a: on cup tray once", name="daily", schedule="07:00"))
    assert bench.task("daily").reason == "its next run is at 1970-01-01T07:00:00Z"
    assert tick(bench, 7 * HOUR).plan == ["g1"]
    assert bench.then("held box", "finished").instructions[-1].task == "daily"


def test_resume_runs_a_scheduled_task_at_once():
    bench = Bench().send(job("a: on cup tray once", schedule="07:00"))
    assert (bench.plan, bench.command("resume").plan, bench.task().next_run) == ([None], ["a"], 7 * HOUR)


def test_resume_only_switches_a_cancelled_schedule_on():
    bench = Bench().send(job("a: on cup tray once", schedule="07:00")).command("cancel")
    assert (tick(bench, 8 * HOUR).command("resume").task().status, bench.texts) == ("scheduled", [])
    assert tick(bench, 31 * HOUR).plan == ["a"]


@pytest.mark.parametrize("fact", ["closed fridge", "not open fridge", "not on cup tray", "at cup table"])
def test_a_later_run_does_not_trust_what_an_earlier_one_showed(fact):
    bench = Bench().send(job(f"a: {fact} once", schedule="every hour")).then(fact, "finished")
    assert tick(bench, HOUR).then("failed").plan == ["a"]
    assert (bench.then("finished").task().status, len(bench.texts)) == ("scheduled", 3)
    assert tick(bench, 2 * HOUR).plan == ["a"]


def test_a_later_run_skips_a_step_that_it_has_seen_to_hold():
    bench = Bench().send(job("a: held cup once", "b: closed fridge once", schedule="every hour"))
    bench.then("held cup", "finished", "closed fridge", "finished")
    tick(bench, HOUR).then("not open fridge", "finished")
    assert (bench.task().status, [instruction.goal for instruction in bench.instructions]) == (
        "scheduled",
        ["a", "b", "a"],
    )


def test_a_patrol_is_not_sent_where_its_last_pose_has_it():
    places = (
        {"type": "place", "time": 0, "name": name, "centre": [x, 0], "radius": 1}
        for name, x in [("dock", 0), ("hall", 9)]
    )
    steps = "a: at robot dock once", "b: at robot hall once after a", "c: at robot dock once after b"
    bench = Bench().send(*places, pose(0), job(*steps, schedule="every hour"))
    for start in (1, HOUR + 1):
        tick(bench, start).send(pose(start + 1, 9)).then("finished").send(pose(start + 2)).then("finished")
    assert ([instruction.goal for instruction in bench.instructions], bench.plan) == (["b", "c"] * 2, [None])


def test_a_repair_that_began_in_its_window_is_finished_and_the_next_waits():
    bench = Bench().send(job(*MILK, repair_window="18:00-06:00")).then(*STORED, "on milk table")
    tick(bench, 7 * HOUR).then(*STORED[:2], "closed fridge", "failed", *STORED)
    assert bench.texts[3:] == [OPEN, PUT, OPEN, PUT, CLOSE]
    assert bench.then("open fridge").plan == [None, "c*"]


def test_a_step_that_comes_undone_while_the_job_is_under_way_waits_for_no_window():
    bench = tick(Bench(), 12 * HOUR).send(job(*MILK, repair_window="18:00-06:00"))
    bench.then(*STORED[:2], "closed fridge", "failed", *STORED)
    assert bench.texts == [OPEN, PUT, OPEN, PUT, CLOSE]


def test_a_repair_waits_for_its_window_and_holds_up_no_other_work():
    bench = Bench().send(job("a: on cup tray", priority=1, repair_window="18:00-06:00"))
    tick(bench, 12 * HOUR).then("on cup tray", "finished", "on cup floor")
    assert (bench.plan, bench.task().reason) == (
        [None, "a*"],
        "its repairs wait for the window 18:00-06:00 (UTC)",
    )
    bench.send(job("a: held box once", name="other", priority=0)).then("held box", "finished")
    assert (tick(bench, 18 * HOUR - 1).plan, tick(bench, 18 * HOUR).plan) == ([None, "a*"], ["a*"])


@pytest.mark.parametrize(
    ("text", "now", "run"),
    [
        ("07:00, 19:00", "2026-03-02T08:00+01:00", "2026-03-02T18:00:00Z"),
        ("Mon-Fri 7:00", "2026-03-06T08:00+01:00", "2026-03-09T06:00:00Z"),
        ("sat-mon 07:00", "2026-03-03T08:00+01:00", "2026-03-07T06:00:00Z"),
        ("07:00", "2026-03-28T08:00+01:00", "2026-03-29T05:00:00Z"),
    ],
)
def test_a_schedule_keeps_to_its_zones_clock(text, now, run):
    assert to_iso(parse_schedule(text, zone_named("Europe/Berlin")).first(to_seconds(now))) == run


def test_a_window_that_passes_midnight_belongs_to_the_day_on_which_it_opens():
    window = parse_window("fri 22:00 - 02:00", zone_named("UTC"))
    times = ["2026-03-06T01:00Z", "2026-03-06T22:00Z", "2026-03-07T01:59Z", "2026-03-07T02:00Z"]
    assert [window.is_open(to_seconds(time)) for time in times] == [False, True, True, False]


def test_a_window_may_last_until_midnight():
    window = parse_window("sat 00:00-24:00", zone_named("UTC"))
    times = ["2026-03-06T23:59Z", "2026-03-07T00:00Z", "2026-03-07T23:59Z", "2026-03-08T00:00Z"]
    assert [window.is_open(to_seconds(time)) for time in times] == [False, True, True, False]
