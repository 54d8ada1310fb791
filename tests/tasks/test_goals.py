import pytest

from tests.support import relation, report, task
from tests.tasks.bench import Bench
from waylog.schemas.task_records import PlanChanged

IN_BOWL = "inside block bowl"


@pytest.fixture
def transport():
    """g1 to g3 are satisfied, g4 is active, and g5 waits."""
    bench = Bench(IN_BOWL, "at bowl shelf", "at block shelf", "on cup tray", "at box table")
    return bench.then(IN_BOWL, "finished", "at bowl shelf", "finished")


@pytest.mark.parametrize(
    ("goal", "phrases", "status"),
    [
        ("on cup tray", ["on cup tray", "at cup floor"], "withdrawn"),
        ("at bowl shelf", ["at bowl shelf", "held bowl"], "withdrawn"),
        ("at bowl shelf", ["on bowl shelf"], "satisfied"),
        ("held cup", ["held cup left"], "satisfied"),
        ("held cup left", ["held cup right"], "pending"),
    ],
)
def test_a_goal_follows_its_fact(goal, phrases, status):
    assert Bench(goal).then(*phrases).goals == [status]


def test_an_at_skill_moves_the_container_to_which_a_goal_ties_the_thing():
    bench = Bench(IN_BOWL, "at block shelf").then("at bowl table", IN_BOWL, "finished")
    assert bench.task().active.instruction == "Move the bowl to the shelf."


def test_being_undone_three_times_brings_a_fourth_attempt_and_no_failure():
    bench = Bench(IN_BOWL).then(*[IN_BOWL, "finished", "on block tray"] * 3)
    assert (bench.goals, [each.attempt for each in bench.instructions]) == (["withdrawn"], [1, 2, 3, 4])
    assert len({each.id for each in bench.instructions}) == 4


def test_one_glimpse_does_not_restore_a_withdrawn_goal():
    bench = Bench(IN_BOWL).then("at bowl shelf", IN_BOWL, "at block floor")
    assert bench.send(relation(4, IN_BOWL)).goals == ["withdrawn"]


def test_finished_is_a_claim_and_is_retried_only_after_settling():
    bench = Bench(IN_BOWL, "on cup tray").send(report(10, "g1"), relation(14.9, "at box table"))
    assert (bench.goals[0], bench.plan) == ("pending", [None, "g1", "g2"])
    assert bench.send({"type": "pose", "time": 15, "x": 0, "y": 0}).plan == ["g1", "g2"]


def test_evidence_that_comes_while_settling_lets_the_next_skill_start():
    assert Bench(IN_BOWL, "on cup tray").then("finished", IN_BOWL).plan == ["g2"]


def test_a_skill_stays_active_until_its_own_stationary_report():
    bench = Bench(IN_BOWL, "on cup tray").then(IN_BOWL, "started")
    bench.send(
        report(5, "g1", stationary=False), report(5, "g2"), report(5, "g1", instruction="an older one")
    )
    assert (bench.plan, bench.reasons) == (["g1", "g2"], [])
    assert bench.send(report(6, "g1", instruction=bench.instructions[0].id)).plan == ["g2"]


def test_three_fruitless_attempts_fail_a_goal_and_evidence_or_a_retry_revives_it():
    bench = Bench(IN_BOWL, "on cup tray").then("failed", "finished", "wait", "finished")
    assert bench.goals[0] == "pending"
    bench.then("wait")
    assert (bench.goals[0], bench.plan, bench.task().goals[0].reason) == (
        "failed",
        ["g2"],
        "3 attempts did not reach it",
    )
    assert bench.command("retry").plan == ["g2", "g1"]
    bench.then("on cup tray", "finished", "failed", "failed", "failed")
    assert (bench.goals[0], bench.instructions[-1].attempt) == ("failed", 6)
    assert bench.then(IN_BOWL).goals[0] == "satisfied"


def test_a_goal_withdrawn_an_eleventh_time_fails():
    bench = Bench(IN_BOWL).then(*[IN_BOWL, "finished", "on block tray"] * 10)
    assert bench.goals == ["withdrawn"]
    assert (bench.then(IN_BOWL, "finished", "on block tray").goals, bench.plan) == (["failed"], [None])


def test_one_repair_waits_behind_unrelated_work_and_covers_what_it_derives(transport):
    transport.then("at block floor", "at block table", "on block tray")
    assert (transport.plan, transport.repairs) == (["g4", "g5", "g1*"], ["g1"])


def test_a_repair_goes_right_after_a_skill_with_which_it_shares_a_movable_entity():
    shared = Bench(IN_BOWL, "at bowl shelf", "on cup tray").then(IN_BOWL, "finished", "at block floor")
    assert shared.plan == ["g2", "g1*", "g3"]
    only_a_place = Bench("at cup shelf", "at bowl shelf", "at box table")
    assert only_a_place.then("at cup shelf", "finished", "at cup floor").plan == ["g2", "g3", "g1*"]


def test_a_waiting_repair_is_cancelled_when_its_goal_comes_true(transport):
    assert transport.then("at block floor", IN_BOWL).plan == ["g4", "g5"]


def test_a_waiting_repair_is_retargeted_and_the_active_instruction_is_not(transport):
    transport.then("at block floor")
    active = transport.task().active
    goals = [
        {"goal": g, "fact": fact.split()} for g, fact in [("g2", "at bowl table"), ("g3", "at block table")]
    ]
    transport.command("change", goals=[*goals, {"goal": "g4", "fact": ["inside", "cup", "box"]}])
    transport.then("at bowl table")
    [repair] = [skill for skill in transport.task().queue if skill.repair]
    assert (repair.instruction, transport.task().active) == (
        "Put the block in the bowl at the table.",
        active,
    )
    assert any("repair.retarget" in each.rule for each in transport.outputs if isinstance(each, PlanChanged))
    assert transport.then("finished", "wait").task().active.instruction == "Put the cup in the box."


def test_a_covered_goal_gets_its_own_repair_once_the_cover_is_gone(transport):
    transport.then("at block floor").command("cancel", goal="g1")
    assert (transport.plan, transport.task().queue[-1].instruction) == (
        ["g4", "g5", "g3*"],
        "Move the block to the shelf.",
    )


def test_equivalent_repairs_merge(transport):
    assert transport.then("at bowl floor").plan == ["g4", "g5", "g2*"]


def test_a_repair_merges_with_its_goals_queued_skill():
    bench = Bench(IN_BOWL, "on cup tray", "at box table").then("on cup tray", "at cup floor")
    assert bench.plan == ["g1", "g2*", "g3"]


def test_a_skill_first_does_what_keeps_it_from_undoing_another_goal():
    bench = Bench("at block shelf", IN_BOWL).then("at bowl table", "at block shelf", "finished")
    assert bench.task().active.instruction == "Move the bowl to the shelf. Put the block in the bowl."
    bench = Bench("at block table", "at bowl shelf").then("at bowl table", IN_BOWL, "finished")
    assert bench.task().active.instruction == "Move the block to the table. Move the bowl to the shelf."


def test_a_step_that_protects_one_goal_undoes_no_other():
    bench = Bench("at bowl table", "at box shelf", "inside box cup")
    bench.then("at cup table", "inside bowl cup", "at box shelf", "finished")
    assert bench.instructions[-1].steps == [
        ("at", "bowl", "table"),
        ("at", "cup", "shelf"),
        ("inside", "box", "cup"),
    ]


def test_a_holder_that_is_inside_the_thing_is_taken_out_first():
    bench = Bench("on block tray", "inside box cup").then(
        "at box table", "inside cup box", "on block tray", "finished"
    )
    assert bench.task().active.instruction == "Move the cup to the table. Put the box in the cup."


def test_an_operators_cancels_fail_no_goal():
    bench = Bench(IN_BOWL)
    for _ in range(4):
        bench.then("started").command("cancel").then("failed").command("resume")
    assert (bench.goals, bench.plan) == (["pending"], ["g1"])


def test_goals_that_a_new_place_sets_against_each_other_fail_with_the_reason():
    bench = Bench("on cup tray", "at cup shelf").then("on cup tray", "at box tray", "finished")
    assert (bench.goals, bench.plan) == (["satisfied", "failed"], [None])
    assert "two places" in bench.task().goals[1].reason


def test_a_goal_keeps_its_own_wording():
    goals = [{"goal": "g1", "fact": IN_BOWL.split(), "instruction": "Gently, {thing}!"}]
    assert Bench().send(task(goals=goals)).instructions[0].text == "Gently, {thing}!"


def test_an_older_task_shows_withdrawals_and_queues_nothing_until_it_is_resumed(transport):
    transport.send(task("inside cup box", name="newer")).then("at block floor")
    assert (transport.goals[0], transport.plan, transport.task("newer").active) == ("withdrawn", ["g4"], None)
    assert transport.then("failed").task("newer").active.goal == "g1"
    transport.command("resume").then("failed")
    assert (transport.plan, transport.task("newer").queue) == (["g1*", "g4", "g5"], [])


def test_each_robot_has_its_own_skill():
    bench = Bench(IN_BOWL).send(task("on cup tray", name="other", robot="b"))
    assert [(each.robot, each.task) for each in bench.instructions] == [("robot", "tidy"), ("b", "other")]


def test_a_cancelled_skill_ends_at_once_unless_the_robot_may_be_moving():
    assert Bench(IN_BOWL, "on cup tray").command("cancel").plan == [None]
    bench = Bench(IN_BOWL, "on cup tray").then("started").command("cancel", goal="g1")
    assert bench.plan == ["g1", "g2"]
    assert bench.then("failed").plan == ["g2"]


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (relation(99, "inside block vase"), "unknown entity 'vase'"),
        (relation(99, "insde block bowl"), "did you mean 'inside'"),
        (relation(99, "inside block"), "needs a second entity"),
        (relation(99, "on block block"), "to itself"),
        (task("on cup vase", name="b"), "unknown entity 'vase' in goal 'g1'"),
        (task("under cup box", name="b"), "unknown predicate 'under'"),
        (
            task("on cup box", "on box tray", "inside tray cup", name="b"),
            "cycle: on(cup, box), on(box, tray)",
        ),
        (task("on cup box", "inside cup bowl", name="b"), "two holds"),
        (task("at cup shelf", "at cup table", name="b"), "give cup two places"),
        (task("on cup box", "at box shelf", "at cup table", name="b"), "two places"),
        (task("on cup box", "on bowl box", "at bowl shelf", "at cup table", name="b"), "two places"),
        (task("on cup shelf", "at cup table", name="b"), "two places"),
        (task("held cup", "at cup table", name="b"), "leaves no place"),
        (task("on cup box"), "a task named 'tidy' exists"),
        (report(99, "g9"), "has no goal 'g9'"),
        (report(99, "g1", task="b"), "no task 'b'"),
        ({"type": "retry", "time": 0, "task": "tidy"}, "no goal of task 'tidy' has failed"),
        ({**task("at block floor"), "type": "change"}, "two places"),
        (
            {"type": "predicate", "time": 0, "name": "on", "kind": "state", "instruction": "x"},
            "cannot change",
        ),
        ({"type": "predicate", "time": 0, "name": "on", "instruction": "{thing.x}"}, "placeholders"),
    ],
)
def test_what_cannot_be_applied_gets_a_reason_and_leaves_the_state_whole(transport, event, reason):
    before = transport.fold.projection.digest(), transport.fold.projection.clocks.task_time("robot")
    [given] = transport.send(event).reasons
    assert reason in given
    assert (transport.fold.projection.digest(), transport.fold.projection.clocks.task_time("robot")) == before
