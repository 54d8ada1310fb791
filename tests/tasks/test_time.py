"""Deadlines, schedules and repair windows, on the ledger's clock."""

import pytest

from tests.tasks.bench import Bench
from tests.tasks.jobs import job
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
