"""Careful evidence must last before it changes a goal."""

import json

import msgspec
import pytest

from tests.support import relation, task
from tests.tasks import invariants
from tests.tasks.bench import Bench
from waylog.evaluation.clips.table import RenderedTable
from waylog.evaluation.tabletop import NoiseRates, Tabletop
from waylog.projections.views import ScopeView
from waylog.queries.tasks import explain_fact

IN_BOWL, ON_FLOOR = "inside block bowl", "at block floor"


def film(bench, seconds, *facts, cameras=("left",), careful=True):
    """Two frames a second, in which each camera shows its fact, or all show the one."""
    for _ in range(round(2 * seconds)):
        bench.time += 0.5
        for camera, fact in zip(cameras, facts * len(cameras), strict=False):
            more = {"observation": f"{camera} {bench.time}", "careful": careful, "camera": camera}
            bench.send(relation(bench.time, fact.removeprefix("not "), not fact.startswith("not "), **more))
            invariants.check(bench.fold.projection)
    return bench


def placed():
    bench = Bench().send({**task(IN_BOWL, "at block shelf"), "entities": ["block", "bowl", "shelf", "floor"]})
    bench.see("at bowl shelf", IN_BOWL).then("finished")
    assert (bench.goals, bench.plan) == (["satisfied", "satisfied"], [None])
    return bench


def step(fact):
    goals = [{"goal": "g1", "fact": fact.split(), "once": True}]
    return Bench().send({**task(fact), "goals": goals})


@pytest.mark.parametrize("wrong", [ON_FLOOR, f"not {IN_BOWL}", "at bowl floor", "not at bowl shelf"])
def test_an_error_of_five_seconds_withdraws_nothing(wrong):
    bench = film(placed(), 5, wrong)
    assert bench.task().goals[1].reason.startswith("in doubt")
    film(bench, 1, "at bowl shelf" if "at bowl" in wrong else IN_BOWL).then("wait", "wait")
    assert (bench.goals, bench.repairs) == (["satisfied", "satisfied"], [])
    assert [goal.reason for goal in bench.task().goals] == [None, None]


def test_a_change_that_lasts_is_repaired_after_the_dwell():
    bench = film(placed(), 6, ON_FLOOR)
    assert bench.repairs == []
    assert film(bench, 0.5, ON_FLOOR).plan == ["g1*"]
    assert bench.candidates == []


def test_the_doubt_shows_under_the_goal_and_its_fact():
    bench = film(placed(), 2.5, ON_FLOOR)
    reason = "in doubt: it would change g1, g2; seen for 2.0 s of the 6 s needed"
    assert bench.task().goals[0].reason == "in doubt: at(block, floor) was seen"
    assert bench.candidates == [reason]
    why = explain_fact(ScopeView(bench.fold.projection), tuple(IN_BOWL.split()))
    assert [candidate.reason for candidate in why.candidates] == [reason]


def test_a_program_that_does_not_ask_for_care_needs_two_observations():
    assert film(placed(), 1, ON_FLOOR, careful=False).plan == ["g1*"]


def test_a_dwell_of_zero_turns_care_off():
    bench = placed().send({"type": "settings", "time": 0, "values": {"gate.dwell": 0}})
    assert film(bench, 1, ON_FLOOR).plan == ["g1*"]


def test_neither_one_stray_frame_nor_wavering_over_the_new_place_starts_the_time_again():
    bench = film(film(film(placed(), 3, ON_FLOOR), 0.5, IN_BOWL), 3, ON_FLOOR)
    assert bench.plan == ["g1*"]
    assert film(film(placed(), 3, ON_FLOOR), 3.5, f"not {IN_BOWL}").plan == ["g1*"]


def test_two_short_errors_do_not_add_up():
    assert film(film(film(placed(), 4, ON_FLOOR), 1, IN_BOWL), 4, ON_FLOOR).repairs == []


def test_a_second_camera_that_agrees_may_share_the_error():
    bench = film(placed(), 6, ON_FLOOR, cameras=("left", "right"))
    assert bench.repairs == []
    assert film(bench, 0.5, ON_FLOOR).plan == ["g1*"]


def test_a_camera_that_stays_wrong_withdraws_nothing_while_another_sees_the_truth():
    assert film(placed(), 20, ON_FLOOR, IN_BOWL, cameras=("left", "right")).repairs == []


def test_one_frame_of_another_camera_refutes_a_doubt():
    bench = film(film(placed(), 5, ON_FLOOR), 0.5, IN_BOWL, cameras=("right",))
    assert bench.task().goals[0].reason is None
    assert film(bench, 5, ON_FLOOR).repairs == []


def test_a_change_that_goes_out_of_sight_is_believed_when_nothing_refutes_it():
    bench = film(placed(), 1, ON_FLOOR)
    assert bench.fold.state.tasks.robots["robot"].evidence_deadline == bench.time + 10
    assert bench.then("wait").repairs == []
    assert bench.then("wait").plan == ["g1*"]
    assert len(bench.instructions[-1].causes) == 3, "the two frames, and the tick"


def test_the_gripper_needs_no_time_and_its_repair_does_not_wait_for_the_doubt():
    assert film(placed(), 2, f"not {IN_BOWL}").see("held block").plan == ["g1*"]


def test_what_the_robot_was_asked_to_do_is_believed_at_once():
    assert film(Bench(IN_BOWL).see(f"not {IN_BOWL}"), 1, IN_BOWL).goals == ["satisfied"]


def test_a_success_that_nobody_worked_for_must_last_and_its_skill_waits():
    bench = Bench("on cup tray", IN_BOWL).see(f"not {IN_BOWL}", "on cup tray")
    film(bench, 2, IN_BOWL).then("finished")
    assert (bench.goals[1], bench.plan) == ("pending", [None, "g2"])
    assert film(bench, 1, IN_BOWL).goals[1] == "pending"
    assert film(bench, 1, f"not {IN_BOWL}").plan == ["g2"]


def test_a_step_cannot_be_taken_back_so_its_success_must_last():
    bench = film(film(step(IN_BOWL).then("finished"), 2.5, IN_BOWL), 1, f"not {IN_BOWL}")
    assert (bench.task().status, bench.goals) == ("open", ["pending"])
    assert film(bench, 3.5, IN_BOWL).task().status == "done"


def test_a_retry_waits_longer_for_a_view_that_may_be_blocked():
    bench = film(Bench(IN_BOWL), 1, f"not {IN_BOWL}").then("finished", "wait")
    assert len(bench.instructions) == 1
    assert len(bench.then("wait").instructions) == 2


def test_late_frames_lend_no_time_to_a_later_error():
    bench = placed().see(IN_BOWL, at=10)
    film(bench, 1, ON_FLOOR, cameras=("slow",)).time = 11
    assert film(bench, 1, ON_FLOOR).repairs == []


def test_a_doubt_ends_though_another_robots_clock_has_stopped_the_ledger_time():
    bench = placed().send(relation(5000, "at bowl shelf", robot="other"))
    assert film(bench, 17, ON_FLOOR).plan == ["g1*"]


def test_a_finished_skill_lets_go_for_a_gripper_that_reports_only_its_grasps():
    bench = film(Bench(IN_BOWL).see("held block").then("started"), 2, IN_BOWL)
    assert bench.goals == ["pending"]
    assert film(bench.then("finished"), 1, IN_BOWL).goals == ["satisfied"]


@pytest.mark.parametrize("story", [("failed",), ("finished", "held block")])
def test_the_gripper_still_holds_after_a_failure_or_when_it_says_so_again(story):
    assert film(Bench(IN_BOWL).see("held block").then(*story), 8, IN_BOWL).goals == ["pending"]


def test_an_unsure_sighting_of_a_held_thing_is_rejected_like_any_other():
    bench = Bench(IN_BOWL).see("held block").send(relation(3, IN_BOWL, confidence=0.1, careful=True))
    assert ["gate.confidence" in reason for reason in bench.reasons] == [True]


def test_a_sighting_that_the_gripper_overrules_is_no_second_view():
    bench = Bench(IN_BOWL, "open block").see("held block", "open block")
    film(film(bench, 2, "not open block"), 0.5, "open block")
    assert film(bench, 0.5, IN_BOWL, cameras=("right",)).task().goals[1].reason.startswith("in doubt")


def test_a_stored_doubt_goes_on_where_it_left_off():
    tasks = film(placed(), 3, ON_FLOOR).fold.state.tasks
    stored = msgspec.msgpack.encode(robot := tasks.robots["robot"])
    assert robot.doubts
    assert msgspec.msgpack.decode(stored, type=type(robot)) == robot


def test_the_end_of_a_recording_follows_its_last_evidence(memory, tmp_path):
    seen = [(1, True), (1.5, True), (5, False), (5.5, False)]
    events = [task(IN_BOWL), *(relation(time, IN_BOWL, value, careful=True) for time, value in seen)]
    (path := tmp_path / "fall.jsonl").write_text("\n".join(map(json.dumps, events)))
    memory.ingest(path)
    [goal] = memory.tasks().tasks[0].goals
    assert (goal.status, goal.reason) == ("withdrawn", None)


@pytest.mark.slow
def test_the_perceiver_asks_for_care_and_a_clip_may_end_just_after_a_fall(memory, tmp_path):
    table = RenderedTable("fall", blocks=1, bowls=1)
    [block], [bowl] = table.blocks, table.bowls
    table.scatter()
    frames = [*table.rest(), *table.put_in(block, bowl), *table.carry(block, table.free_position(block))]
    goals = [{"goal": "g1", "fact": ["inside", block, bowl]}]
    start = {"type": "task", "time": 0, "task": "fall", "goals": goals, "watch": [{"things": table.targets}]}
    events = [start, *({**frame, "detections": []} for frame in frames)]
    (path := tmp_path / "fall.jsonl").write_text(
        "\n".join(msgspec.json.encode(event).decode() for event in events)
    )
    memory.ingest(path, every=0)
    assert memory.tasks().tasks[0].goals[0].status == "withdrawn"
    [repair] = memory.log("repairs")
    *_, end = memory.log("ledger")
    assert repair.value["offset"] == end.offset


def test_the_simulated_cameras_stay_wrong_for_seconds_and_often_together():
    noise = NoiseRates(missed=0, missed_on_shelf=0, unsure=0, false_fact=0)
    table, wrong = Tabletop("errors", noise, cameras=2), {"camera 1": set(), "camera 2": set()}
    for frame in range(frames := 800):
        table.time = frame / 2
        for seen in table.frame():
            if seen.value and not table.holds(seen.fact):
                wrong[seen.camera].add((seen.fact[1], frame))
    first, second = wrong.values()
    assert len(first) / (6 * frames) > 0.02
    assert sum((entity, frame + 1) in first for entity, frame in first) > 0.7 * len(first)
    assert 0.2 < len(first & second) / len(first) < 0.7
