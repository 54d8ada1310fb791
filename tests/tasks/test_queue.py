"""Each robot's queue of tasks, and what old tasks cost."""

from unittest.mock import Mock

import pytest

from tests.support import task
from tests.tasks.bench import Bench
from tests.tasks.jobs import MILK, job
from tests.tasks.test_steps import CLOSE, OPEN, PUT, STORED
from waylog.projections.tasks import rivals


def order(bench):
    return [instruction.task + "*" * instruction.repair for instruction in bench.instructions]


def errand(name, fact, priority=0):
    return job(f"g: {fact} once", name=name, priority=priority)


def test_three_jobs_run_in_order_and_end_done_and_a_cup_knocked_down_gets_no_repair():
    places = {"first": "at cup table", "second": "at cup shelf", "third": "at cup table"}
    bench = Bench().send(*(errand(name, fact) for name, fact in places.items()))
    assert bench.task("second").reason == "it waits for its turn in the robot's queue"
    for fact in places.values():
        bench.then(fact, "finished")
    bench.then("at cup floor", "wait")
    assert (order(bench), bench.repairs) == (list(places), [])
    assert [bench.task(name).status for name in places] == ["done"] * 3


def test_a_higher_priority_goes_first_but_only_between_skills():
    bench = Bench().send(job("a: on cup tray once", "b: on box tray once", priority=0))
    bench.send(errand("low", "held bowl", -1), errand("urgent", "open fridge", 5)).then("finished")
    assert order(bench) == ["tidy"]
    bench.then("on cup tray", "open fridge", "finished", "on box tray", "finished")
    assert order(bench) == ["tidy", "urgent", "tidy", "low"]


@pytest.mark.parametrize(("priority", "expected"), [(1, ["tidy*", "next"]), (-1, ["next", "tidy*"])])
def test_a_met_task_lets_the_next_run_and_is_repaired_by_its_priority(priority, expected):
    bench = Bench().send(job("a: on cup tray", priority=priority)).then("on cup tray", "finished")
    bench.send(job("a: held box once", "b: open fridge once", name="next", priority=0))
    bench.then("on cup floor", "held box", "finished")
    bench.then("on cup tray" if priority > 0 else "open fridge", "finished")
    assert order(bench) == ["tidy", "next", *expected]


def test_a_task_without_a_priority_takes_over_and_the_queue_goes_on_after_it():
    bench = Bench().send(
        errand("first", "open fridge"), task("on cup tray"), errand("second", "held box", -1)
    )
    bench.then("failed", "on cup tray", "finished", "on cup floor", "open fridge", "finished")
    assert order(bench) == ["first", "tidy", "first", "tidy*"]


def test_a_task_that_was_replaced_says_by_which():
    bench = Bench().send(
        errand("queued", "open fridge"), task("held box"), job("a: held cup once", name="last")
    )
    bench.then("failed", "held cup", "finished")
    assert bench.task().reason.startswith("task 'last' took over from it")


def test_a_task_keeps_the_robot_while_its_gripper_is_full():
    steps = "a: held cup once", "b: on cup tray once after a", "c: closed fridge once after b"
    bench = Bench().send(job(*steps, priority=0), errand("urgent", "held box", 9))
    bench.then("held cup", "finished", "failed", "on cup tray", "finished")
    assert order(bench) == ["tidy"] * 3 + ["urgent"]


def test_a_drive_interrupts_the_queue():
    bench = Bench().send(errand("first", "open fridge"), errand("second", "held box"))
    bench.command("goto", task="drive", destination=[9, 0, 0]).then("open fridge", "finished")
    bench.send({"type": "pose", "time": 5, "x": 9, "y": 0}).then("finished")
    assert (order(bench), bench.task("first").status) == (["first", "drive", "second"], "done")


def test_a_failed_or_cancelled_job_holds_up_no_other_and_goes_back_to_its_place():
    bench = Bench().send(*(errand(name, f"on {name} tray") for name in ("cup", "box", "bowl", "block")))
    bench.command("cancel", task="box").then("failed", "failed", "failed")
    bench.command("resume", task="box").command("retry", task="cup")
    bench.then("on bowl tray", "finished", "on cup tray", "finished")
    assert order(bench) == ["cup"] * 3 + ["bowl", "cup", "box"]


def test_a_door_that_one_task_keeps_shut_stays_open_while_another_needs_it():
    bench = Bench().send(job(*MILK, priority=9)).then(*STORED)
    for number in range(12):  # More than `task.repairs`.
        steps = MILK[0], "b: inside cup fridge once after a", "c: closed fridge once after b"
        bench.then("on cup table").send(job(*steps, name=f"cup {number}", priority=0))
        bench.then("open fridge", "finished")
        assert bench.task().goals[2].reason == f"gives way to task 'cup {number}'"
        bench.then("inside cup fridge", "finished", "closed fridge", "finished")
        assert bench.task(f"cup {number}").status == "done"
    assert bench.texts == [OPEN, PUT, CLOSE, *[OPEN, "Put the cup in the fridge.", CLOSE] * 12]


def test_the_steps_of_a_repair_give_way_with_it():
    steps = "a: at cup table once", "b: closed fridge after a", "c: at cup shelf once after b"
    bench = Bench().send(job(*steps, name="kept", priority=1))
    bench.then("at cup table", "finished", "closed fridge", "finished", "at cup shelf", "finished")
    bench.send(job(*MILK, priority=0)).then(*STORED[:4])
    assert bench.texts[3:] == [OPEN, PUT, "Move the cup to the table."]


def test_of_two_lasting_goals_that_contradict_the_outranked_one_waits():
    bench = Bench().send(job("a: at cup shelf", priority=1), job("a: at cup table", name="other", priority=0))
    bench.then("at cup shelf", "finished")
    assert (order(bench), bench.task("other").goals[0].reason) == (["tidy"], "gives way to task 'tidy'")
    assert order(bench.command("cancel")) == ["tidy", "other"]


def test_a_skill_keeps_the_goals_of_other_tasks():
    bench = Bench().send(job("a: at block table", priority=0))
    bench.then("at bowl table", "inside block bowl", "finished").send(errand("other", "at bowl shelf"))
    assert bench.texts[-1] == "Move the block to the table. Move the bowl to the shelf."


def test_a_skill_moves_what_other_tasks_have_stacked_as_a_whole():
    bench = Bench().send(job("a: on cup tray", priority=0), job("a: on tray box", name="lower", priority=0))
    bench.then("on cup tray", "finished", "on tray box", "finished").send(errand("other", "at cup shelf"))
    assert bench.texts[-1] == "Move the box to the shelf."


def test_the_work_on_a_shared_entity_grows_with_the_tasks_and_not_with_their_pairs(monkeypatch):
    def comparisons(count):
        bench = Bench()
        for number in range(count):
            steps = MILK[0], f"b: inside milk{number} fridge after a", MILK[2]
            bench.send({**job(*steps, name=f"job {number}", priority=0), "entities": []})
        with monkeypatch.context() as patch:
            patch.setattr(rivals, "contradiction_among", counted := Mock(wraps=rivals.contradiction_among))
            bench.see("open fridge")
        return counted.call_count

    assert 0 < comparisons(12) <= 2.2 * comparisons(6)


@pytest.mark.parametrize("fields", [{}, {"priority": 0, "once": " once"}], ids=["taken over", "done"])
def test_old_tasks_add_no_mutations_to_a_new_one(fields):
    bench, costs = Bench(), []
    for number in range(6):
        before, phrase = len(bench.outputs), "g: on cup tray" + fields.get("once", "")
        bench.send(job(phrase, name=f"job {number}", priority=fields.get("priority")))
        bench.then("on cup tray", "finished", "on cup floor", *([] if fields else ["failed"] * 3))
        costs.append(len(bench.outputs) - before)
    assert len(set(costs[1:])) == 1


def test_an_older_task_shows_what_became_of_its_goals_meanwhile():
    bench = Bench("on cup tray", "on box tray", "held bowl").command("cancel")
    bench.then("on cup tray", "on box tray", "on cup floor")
    assert bench.goals == ["withdrawn", "satisfied", "pending"]
    assert bench.command("resume").plan == ["g1*", "g3"]
