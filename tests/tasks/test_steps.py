"""Steps, false goals, opposites and the end of a task."""

import pytest

from tests.support import relation, task
from tests.tasks.bench import Bench
from tests.tasks.jobs import MILK, goal, job
from waylog.schemas.task_records import RepairQueued

OPEN, PUT, CLOSE = "Open the fridge.", "Put the milk in the fridge.", "Close the fridge."
STORED = ("open fridge", "finished", "inside milk fridge", "finished", "closed fridge", "finished")
ALL_ONCE = (MILK[0], "b: inside milk fridge once after a", "c: closed fridge once after b")


def start(*phrases, **more):
    return Bench().send(job(*phrases, **more))


def predicate(name, instruction="Do it to the {thing}.", **more):
    return {"type": "predicate", "time": 0, "name": name, "instruction": instruction, **more}


@pytest.mark.parametrize("before", [[], ["closed fridge", "on milk table"]])
def test_the_fridge_takes_three_instructions_and_the_door_stays_shut(before):
    bench = start("x: on cup tray", name="earlier").command("cancel", task="earlier").then(*before)
    bench.send(job(*MILK, priority=0))
    assert [goal.reason for goal in bench.task().goals] == [None, "waits for a", "waits for b"]
    bench.then(*STORED, "wait")
    assert (bench.texts[1:], bench.goals, bench.repairs) == ([OPEN, PUT, CLOSE], ["satisfied"] * 3, [])
    assert (bench.task().status, bench.plan) == ("open", [None])
    assert bench.then("open fridge").texts[4:] == [CLOSE]


def test_a_step_that_already_holds_in_its_turn_takes_no_skill():
    bench = start("x: on cup tray once", "a: open fridge once after x", MILK[1])
    bench.then("open fridge")
    assert bench.goals == ["pending"] * 3
    assert bench.then("on cup tray", "finished").texts == ["Put the cup on the tray.", PUT]


def test_a_step_must_hold_when_its_skill_ends():
    bench = start(*MILK).then("open fridge", "closed fridge", "finished", "wait")
    assert (bench.texts, bench.repairs) == ([OPEN, OPEN], [])
    bench.then(*["open fridge", "closed fridge", "finished", "wait"] * 2)
    assert (bench.goals, bench.plan) == (["failed", "pending", "pending"], [None])


def test_a_step_that_holds_is_reached_though_its_instruction_is_dropped():
    bench = start(*MILK).then("open fridge").command("report", goal="a", status="dropped", stationary=True)
    assert bench.texts == [OPEN, PUT]


def test_a_step_that_is_still_needed_is_repaired_before_the_next_runs():
    bench = start(*MILK).then("open fridge", "finished", "closed fridge")
    assert (bench.goals, bench.plan) == (["withdrawn", "pending", "pending"], ["b", "a*"])
    assert bench.then("failed", *STORED).texts == [OPEN, PUT, OPEN, PUT, CLOSE]


def test_a_door_that_swings_shut_behind_the_milk_needs_nothing_more():
    bench = start(*MILK).then("open fridge", "finished", "closed fridge", "inside milk fridge", "finished")
    assert (bench.texts, bench.goals, bench.plan) == ([OPEN, PUT], ["satisfied"] * 3, [None])


@pytest.mark.parametrize("last", [MILK[2], ALL_ONCE[2]])
def test_a_repair_opens_the_door_that_the_task_shut_and_shuts_it_again(last):
    bench = start(*MILK[:2], last).then(*STORED, "on milk table", *STORED)
    assert (bench.texts, bench.goals, bench.plan) == ([OPEN, PUT, CLOSE] * 2, ["satisfied"] * 3, [None])


def test_a_step_that_has_served_may_be_undone_freely():
    bench = start(*ALL_ONCE[:2], MILK[2]).then(*STORED, "open fridge", "on milk table")
    assert bench.then("closed fridge", "finished").texts == [OPEN, PUT, CLOSE, CLOSE]


def test_a_thing_passes_through_one_place_on_its_way_to_another():
    bench = start("a: at cup table once", "b: at cup shelf after a").then("at cup table", "finished")
    bench.then("held cup", "at cup shelf", "finished")
    assert (bench.texts, bench.repairs) == (["Move the cup to the table.", "Move the cup to the shelf."], [])
    assert bench.then("at cup floor").plan == ["b*"]


def test_a_step_is_reached_though_its_skill_undid_the_one_before_it():
    bench = start(*ALL_ONCE).then("open fridge", "finished", "closed fridge", "inside milk fridge")
    assert (bench.then("finished").texts, bench.task().status) == ([OPEN, PUT], "done")


def test_a_step_follows_the_one_before_it_ahead_of_other_work():
    assert start(*MILK, "d: on cup tray").then("open fridge", "finished").plan == ["b", "d"]


def test_a_cancelled_step_holds_up_nothing():
    bench = start(*ALL_ONCE).then("open fridge", "finished").command("cancel", goal="b")
    assert (bench.then("closed fridge", "finished").task().status, bench.texts[-1]) == ("done", CLOSE)


def test_a_changed_goal_keeps_its_place_among_the_steps():
    bench = start(*ALL_ONCE).command("change", goals=[{"goal": "b", "fact": ["inside", "cup", "fridge"]}])
    assert (bench.task().goals[1].once, bench.task().goals[1].after) == (True, ("a",))
    assert bench.then("open fridge", "finished").texts == [OPEN, "Put the cup in the fridge."]
    assert "cycle" in bench.command("change", goals=[goal("a: open fridge once after c")]).reasons[0]


def test_a_withdrawn_goal_that_is_changed_to_a_step_that_holds_is_reached():
    bench = Bench("at cup shelf", "held box").then("at cup shelf", "finished", "at cup table")
    bench.command("change", goals=[goal("g1: at cup table once")])
    assert (bench.plan, bench.then("held box", "finished").goals) == (["g2", "g1"], ["satisfied"] * 2)


@pytest.mark.parametrize(
    ("phrase", "priority", "status"),
    [("a: held cup", 0, "cancelled"), ("a: held cup once", None, "cancelled"), ("a: held cup", None, "open")],
)
def test_a_job_ends_with_its_last_goal_and_a_plain_task_does_not(phrase, priority, status):
    assert start(phrase, priority=priority).command("cancel", goal="a").task().status == status


def test_a_job_that_ended_with_its_last_goal_is_resumed_with_its_goals():
    bench = start("a: held cup once", priority=0).command("cancel", goal="a").command("resume")
    assert bench.then("held cup", "finished").task().status == "done"


@pytest.mark.parametrize(
    ("seen", "asked"), [("closed fridge", "not open(fridge)"), ("on milk table", "not inside(milk, fridge)")]
)
def test_why_explains_a_false_goal_as_tasks_prints_it(memory, seen, asked):
    memory.append(job(*MILK), relation(1, seen, source="operator"))
    assert [" ".join(support.fact) for support in memory.why(asked).supports] == [seen]


def test_a_done_task_is_never_repaired_and_emits_nothing():
    bench = start("a: on cup tray once").then("on cup tray")
    assert bench.task().status == "open"
    count = len(bench.then("finished").outputs)
    bench.then("on cup floor").command("cancel")
    assert (bench.task().status, bench.goals) == ("done", ["satisfied"])
    assert {type(output).__name__ for output in bench.outputs[count:]} == {"FactChanged"}
    assert ["is done" in reason for reason in bench.command("resume").command("retry").reasons] == [True] * 2


def test_a_done_task_keeps_no_recording_out(local, memory):
    memory.append(job("a: on cup tray once"))
    assert memory.tasks().tasks[0].live
    finished = {"type": "report", "time": 2, "task": "tidy", "goal": "a", "status": "finished"}
    memory.append(relation(1, "on cup tray", source="operator"), {**finished, "stationary": True})
    assert memory.ingest(local.file([{"type": "pose", "time": 3, "x": 0, "y": 0}])).rejected == 0


@pytest.mark.parametrize(
    ("fact", "text", "proof"),
    [
        ("inside milk fridge", "Take the milk out of the fridge.", "not inside milk fridge"),
        ("inside milk fridge", "Take the milk out of the fridge.", "on milk table"),
        ("on cup tray", "Take the cup off the tray.", "at cup floor"),
        ("held cup", "Put down the cup.", "on cup tray"),
        ("at cup shelf", "Move the cup away from the shelf.", "at cup table"),
        ("open fridge", CLOSE, "closed fridge"),
    ],
)
def test_a_false_goal_says_so_and_needs_evidence(fact, text, proof):
    bench = start(f"a: not {fact}")
    [instruction] = bench.instructions
    assert (bench.goals, instruction.text, instruction.undo) == (["pending"], text, [tuple(fact.split())])
    assert tuple(fact.split()) not in instruction.steps
    assert bench.then(fact, proof, "finished").goals == ["satisfied"]
    assert (bench.then(fact).goals, bench.plan) == (["withdrawn"], ["a*"])
    assert [output.value for output in bench.outputs if isinstance(output, RepairQueued)] == [False]


def test_a_skill_brings_nothing_where_it_must_not_be():
    bench = start("a: not at block shelf", "b: at bowl shelf")
    bench.then("at bowl table", "inside block bowl", "finished")
    assert bench.texts[-1] == "Take the block out of the bowl. Move the bowl to the shelf."


def test_a_thing_that_is_taken_out_is_put_back_where_it_must_stay():
    bench = start("a: at cup table", "b: not inside cup bowl")
    bench.then("at bowl table", "inside cup bowl", "finished")
    assert bench.texts[-1] == "Take the cup out of the bowl. Move the cup to the table."


def test_opposites_end_each_other_and_each_says_the_others_negation():
    bench = start("a: closed fridge").then("closed fridge", "open fridge")
    assert (bench.active, bench.goals) == ({"open fridge"}, ["withdrawn"])
    assert bench.then("not open fridge").goals == ["satisfied"]
    assert (bench.then("not closed fridge").active, bench.goals) == ({"not closed fridge"}, ["withdrawn"])


def test_a_scope_has_opposites_and_false_goals_of_its_own():
    bench = Bench().send(
        predicate("lit", "Switch on the {thing}.", kind="state"),
        predicate("dark", "Switch off the {thing}.", kind="state", opposite="lit"),
        predicate("hung_on", kind="hold"),
        predicate("wet", kind="state", undo="Dry the {thing}."),
        job("a: not lit box", "b: not hung_on cup shelf", "c: not wet bowl"),
    )
    assert bench.then("dark box", "finished", "on cup tray", "finished").texts == [
        "Switch off the box.",
        "Make sure that the cup is not hung on the shelf.",
        "Dry the bowl.",
    ]
    assert "in use" in bench.send(predicate("dry", kind="state"), predicate("wet", opposite="dry")).reasons[0]


def test_a_program_that_defines_open_and_closed_itself_still_works():
    own = [predicate(name, f"Get the {{thing}} {name}.", kind="state") for name in ("open", "closed")]
    bench = Bench().send(*own, job(*MILK)).then(*STORED)
    assert (bench.texts, bench.reasons) == (["Get the fridge open.", PUT, "Get the fridge closed."], [])
    assert bench.send(task("open box table", name="two entities")).reasons == []
    assert "cannot change" in bench.send(predicate("open", kind="hold")).reasons[0]
    assert Bench().send(predicate("closed", kind="hold"), task("closed cup box", "open cup")).reasons == []


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (job("a: open fridge after b", "b: on cup tray after a"), "cycle: a after b after a"),
        (job("a: open fridge after a"), "cycle: a after a"),
        (job("a: open fridge after z"), "comes after the unknown goal 'z'"),
        (job("a: open fridge", "b: closed fridge after a"), "are opposites"),
        (job("a: open fridge once", "b: closed fridge"), "put the later one `after` it"),
        (job(*MILK[:2], "c: closed fridge after a"), "put the later one `after` it"),
        (job("a: on cup tray", "b: not on cup tray"), "on(cup, tray) rules out not on(cup, tray)"),
        (job("a: on cup tray", "b: at tray shelf", "c: not at cup shelf"), "rules out not at(cup, shelf)"),
        (job(*ALL_ONCE, schedule="every 0 hours"), "a whole number above 0"),
        (job(*ALL_ONCE, schedule="25:00"), "'25:00' is no time of day"),
        (job(*ALL_ONCE, schedule="mo 07:00"), "'mo' is no day of the week"),
        (job(*ALL_ONCE, schedule="07:00", deadline=5), "takes no deadline"),
        (job(*MILK, schedule="07:00"), "its goal 'b' must be `once`"),
        (job("a: open fridge table"), "'open' takes only one"),
        (job(*MILK, repair_window="12:00-13:00, 18:00-20:00"), "only one range of hours"),
        (job(*MILK, repair_window="18:00"), "two different times"),
        (job(*MILK, repair_window="18:00-06:00", zone="Mars/Base"), "unknown time zone 'Mars/Base'"),
        (predicate("ajar", kind="state", opposite="open"), "already has the opposite 'closed'"),
        (predicate("off", kind="state", opposite="on"), "only a state has an opposite"),
        (predicate("dark", kind="state", opposite="lit"), "must be another predicate"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(event, cause):
    bench = Bench()
    before = bench.fold.projection.digest()
    [reason] = bench.send(event).reasons
    assert cause in reason
    assert bench.fold.projection.digest() == before
