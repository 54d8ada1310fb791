"""What becomes of described things that a robot moves, going by located labels with no depth frames."""

import threading

import pytest

from tests.support import labels, pose, relation, report, task, values
from waylog import WaylogError

pytestmark = pytest.mark.slow
BAY, STORED = ("crate", 20, 0), [("crate", 2, 0), ("crate", 3, 1)]


def see(memory, time, *things, frames=2):
    seen = [{"text": text, "position": [x, y, 0]} for text, x, y in things]
    for moment in range(time, time + frames):
        memory.append(pose(moment, things[0][1] - 2, things[0][2]), labels(moment, *seen))


@pytest.fixture
def yard(memory):
    for name, centre in {"store": (2, 0), "dock": (20, 0), "ward": (0, 20)}.items():
        memory.name_place(name, centre=centre, radius=3)
    see(memory, 1, *STORED)
    return memory


def start(memory, name="job", fact="at crate dock", *, once=True, value=True, **description):
    goal = {"goal": "g", "fact": fact.split(), "once": once, "value": value}
    things = [{"name": fact.split()[1], **description}]
    memory.start_task({"task": name, "priority": 0, "things": things, "goals": [goal]})


def fetch(memory, name="job", **more):
    start(memory, name, **{"in": "store"}, **more)


def work(memory, time, status="finished"):
    given = values(memory, "instructions")[-1]
    memory.append(*(report(time, given["goal"], word, task=given["task"]) for word in ("started", status)))


def goals(memory):
    return [goal.status for summary in memory.tasks().tasks for goal in summary.goals]


def present(memory, label="crate"):
    states = (state for state in memory.objects() if (state.label, state.status) == (label, "present"))
    return sorted((round(state.position[0]), round(state.position[1])) for state in states)


def test_a_delivery_is_one_object_that_moved_and_clears_an_alert_on_its_old_place(yard):
    see(yard, 3, ("pallet", 20, 0))
    [before] = yard.objects(place="dock")
    yard.alert("blocked", find="pallet", place="dock")
    start(yard, fact="at pallet ward")
    work(yard, 10)
    see(yard, 11, ("pallet", 0, 20))
    assert (goals(yard), present(yard, "pallet")) == (["satisfied"], [(0, 20)])
    assert [state.id for state in yard.objects(place="ward")] == [before.id]
    assert [alert["state"] for alert in values(yard, "alerts")] == ["raised", "cleared"]


def test_a_thing_whose_delivery_only_an_operator_saw_is_missing_from_its_old_place(yard):
    fetch(yard)
    work(yard, 10)
    yard.append(relation(11, "at crate dock", source="operator"))
    assert (yard.tasks().tasks[0].status, present(yard)) == ("done", [(3, 1)])
    see(yard, 20, BAY)
    assert len(yard.objects()) == 2


def test_a_cart_goes_to_the_dock_and_back_to_its_own_bay(yard):
    see(yard, 3, ("cart", 1, 1))
    there = {"goal": "there", "fact": ["at", "cart", "dock"], "once": True}
    back = {"goal": "back", "fact": ["at", "cart", "store"], "once": True, "after": ["there"]}
    yard.start_task({"task": "shuttle", "things": [{"name": "cart"}], "goals": [there, back]})
    for time, cart in ((10, ("cart", 20, 0)), (20, ("cart", 1, 1))):
        work(yard, time)
        see(yard, time + 1, cart)
    assert (yard.tasks().tasks[0].status, present(yard, "cart")) == ("done", [(1, 1)])


@pytest.mark.parametrize(
    ("time", "is_marked", "status", "left"),
    [(20, True, "satisfied", []), (200, False, "satisfied", []), (20, False, "pending", [(3, 1)])],
    ids=["known to be empty", "long unwatched", "just seen to be full"],
)
def test_a_bay_takes_a_second_crate_unless_the_first_is_known_to_be_there(
    yard, time, is_marked, status, left
):
    fetch(yard, "first")
    work(yard, 10)
    see(yard, 11, BAY)
    if is_marked:
        yard.mark_missing(yard.objects(place="dock")[0].id)
    fetch(yard, "second")
    work(yard, time)
    see(yard, time + 1, BAY)
    assert (goals(yard), present(yard)) == (["satisfied", status], [*left, (20, 0)])


def test_a_thing_that_an_earlier_step_has_taken_from_its_place_is_still_the_jobs(yard):
    facts = {"a": "at crate dock", "b": "open gate", "c": "at crate ward"}
    steps = [
        {"goal": name, "fact": facts[name].split(), "once": True, "after": after}
        for name, after in (("a", []), ("b", ["a"]), ("c", ["b"]))
    ]
    yard.start_task({"task": "job", "things": [{"name": "crate", "in": "store"}], "goals": steps})
    work(yard, 10)
    see(yard, 11, BAY)
    work(yard, 20)
    yard.append(relation(21, "open gate", source="operator"))
    assert values(yard, "instructions")[-1]["positions"] == {"crate": [20, 0, 0], "ward": [0, 20, 0]}


def test_both_crates_of_one_job_may_go_to_the_same_bay(yard):
    fetch(yard, count=2)
    for time in (10, 200):
        work(yard, time)
        see(yard, time + 1, BAY)
    assert (yard.tasks().tasks[0].status, present(yard)) == ("done", [(20, 0)])


def test_a_crate_put_beside_an_old_one_is_the_delivery(yard):
    see(yard, 3, BAY)
    fetch(yard)
    see(yard, 190, BAY)
    work(yard, 200)
    see(yard, 201, BAY, ("crate", 20, 2))
    assert (goals(yard), present(yard), len(yard.objects())) == (["satisfied"], [(2, 0), (20, 0), (20, 2)], 3)


@pytest.mark.parametrize(("source", "status"), [({"in": "store"}, "failed"), ({}, "satisfied")])
def test_after_failures_a_strange_crate_is_no_delivery_and_counts_only_if_any_will_do(yard, source, status):
    start(yard, **source)
    for time in (10, 11, 12):
        work(yard, time, "failed")
    see(yard, 100, BAY)
    assert (goals(yard), present(yard)) == ([status], [(2, 0), (3, 1), (20, 0)])


def test_a_crate_seen_at_the_dock_during_a_skill_that_fails_is_no_delivery(yard):
    fetch(yard)
    yard.append(report(5, "g", "started", task="job"))
    see(yard, 6, BAY)
    yard.append(report(10, "g", "failed", task="job"))
    work(yard, 11)
    see(yard, 12, BAY)
    assert goals(yard) == ["pending"]


@pytest.mark.parametrize(("others", "status"), [([], "withdrawn"), ([("toolbox", 1, -2)], "satisfied")])
def test_a_lasting_goal_is_withdrawn_when_the_only_such_thing_is_seen_elsewhere(yard, others, status):
    see(yard, 3, ("toolbox", 20, 0), *others)
    start(yard, fact="at toolbox dock", once=False)
    yard.start_task({"task": "other", "priority": 0, "goals": [{"goal": "g", "fact": ["open", "door"]}]})
    see(yard, 100, ("toolbox", 0, 20))
    assert goals(yard)[0] == status


@pytest.mark.parametrize("word", ["bind", "split"])
def test_a_lasting_goal_joins_no_two_things_against_a_persons_word(yard, word):
    see(yard, 3, ("toolbox", 20, 0))
    start(yard, fact="at toolbox dock", once=False)
    [kept] = yard.objects(place="dock")
    if word == "bind":
        yard.bind("toolbox", kept.id, unique=False)
    else:
        see(yard, 50, ("toolbox", 0, 20))
        yard.split(kept.id, since=50)
    see(yard, 100, ("toolbox", 0, 20))
    assert present(yard, "toolbox") == [(0, 20), (20, 0)]


def test_a_second_table_is_not_taken_for_the_one_that_a_goal_keeps_a_thing_on(yard):
    see(yard, 3, ("table", 20, 0))
    goal = {"goal": "g", "fact": ["on", "cup", "table"]}
    yard.start_task({"task": "job", "things": [{"name": "table"}], "goals": [goal]})
    yard.append(relation(10, "on cup table", source="gripper"))
    see(yard, 100, ("table", 0, 20))
    assert (goals(yard), present(yard, "table")) == (["satisfied"], [(0, 20), (20, 0)])


def test_fresh_stock_is_not_taken_for_what_a_finished_job_delivered(yard):
    see(yard, 3, ("pallet", 2, -2))
    start(yard, fact="at pallet dock")
    work(yard, 10)
    see(yard, 11, ("pallet", 20, 0))
    see(yard, 100, ("pallet", 2, -2))
    assert present(yard, "pallet") == [(2, -2), (20, 0)]


def test_a_place_that_is_clear_already_needs_no_instruction(yard):
    start(yard, value=False)
    assert (yard.tasks().tasks[0].status, values(yard, "instructions")) == ("done", [])
    assert [support.value for support in yard.why("at(crate, dock)").supports] == [False]


def test_a_repeating_ban_sends_the_robot_only_in_the_runs_that_find_a_thing_there(yard):
    goals = [{"goal": "g", "fact": ["at", "crate", "dock"], "value": False, "once": True}]
    yard.start_task(
        {
            "task": "sweep",
            "time": 3,
            "schedule": "every 100 seconds",
            "things": [{"name": "crate"}],
            "goals": goals,
        }
    )
    yard.append(pose(110))
    see(yard, 120, BAY)
    assert values(yard, "instructions") == []
    yard.append(pose(210))
    work(yard, 211)
    see(yard, 212, ("crate", 12, 0))
    yard.append(pose(310))
    assert (yard.tasks().tasks[0].status, len(values(yard, "instructions"))) == ("scheduled", 1)


def test_a_later_run_does_not_fetch_what_an_earlier_one_delivered(yard):
    see(yard, 3, ("drum", 2, -2))
    step = {"goal": "g", "fact": ["at", "drum", "dock"], "once": True}
    things = [{"name": "drum", "in": "store"}]
    yard.start_task(
        {"task": "job", "time": 5, "schedule": "every 100 seconds", "things": things, "goals": [step]}
    )
    work(yard, 10)
    see(yard, 11, ("drum", 20, 0))
    yard.append(pose(110))
    work(yard, 111)
    assert list(values(yard, "instructions")[-1]["positions"]) == ["dock"]
    assert goals(yard) == ["pending"]


def test_a_step_that_takes_a_thing_away_takes_one(yard):
    start(yard, fact="at crate store", value=False)
    work(yard, 10)
    see(yard, 11, ("crate", 12, 0))
    assert (yard.tasks().tasks[0].status, present(yard)) == ("done", [(3, 1), (12, 0)])


def test_a_lasting_ban_sends_the_robot_for_each_thing_that_comes(yard):
    start(yard, value=False, once=False)
    parked = [("crate", 19, y) for y in (0, 2, -2)] + [("crate", 22, 0)]
    see(yard, 10, *parked, frames=1)
    assert goals(yard) == ["satisfied"]
    see(yard, 11, *parked)
    for number in range(len(parked)):
        assert goals(yard) == ["withdrawn"]
        assert values(yard, "instructions")[-1]["text"] == "Move the crate away from the dock."
        work(yard, 20 * number + 20)
        see(yard, 20 * number + 21, ("crate", 12, 3 * number))
        yard.append(pose(20 * number + 30, 17, 0))
    assert (goals(yard), yard.objects(place="dock")) == (["satisfied"], [])
    assert len(values(yard, "instructions")) == len(parked)


def test_a_ban_that_has_let_go_of_its_thing_takes_no_second_delivery(yard):
    start(yard, fact="at crate store", value=False, once=False, count=2)
    work(yard, 10)
    see(yard, 11, ("crate", 12, 0))
    see(yard, 13, ("crate", 12, 9))
    yard.append(pose(30))
    assert values(yard, "rejects") == []
    assert present(yard) == [(3, 1), (12, 0), (12, 9)]


def test_a_ban_is_met_when_the_thing_goes_missing_and_broken_by_one_that_a_person_has_bound(yard):
    see(yard, 3, BAY)
    start(yard, value=False, once=False)
    [parked] = yard.objects(place="dock")
    yard.mark_missing(parked.id)
    assert goals(yard) == ["satisfied"]
    yard.start_task({"task": "other", "priority": 0, "goals": [{"goal": "g", "fact": ["open", "mine"]}]})
    yard.bind("mine", parked.id)
    see(yard, 20, BAY)
    assert goals(yard)[0] == "withdrawn"


@pytest.mark.parametrize(
    ("label", "kind", "fits"),
    [
        *((label, "pallet", True) for label in ("wooden pallets", "pallet 3", "pallet of bricks")),
        *((label, "pallet", True) for label in ("stack of pallets", "Pallet (wooden)")),
        *((label, "pallet", False) for label in ("pallet jack", "box on a pallet")),
        ("red pallet jack", "pallet jack", True),
        ("garbage bin", "trash can", True),
        ("street lamp", "lamp", True),
    ],
)
def test_things_and_alerts_go_by_the_noun_that_a_label_ends_in(yard, label, kind, fits):
    yard.alert("before", find=kind)
    see(yard, 3, (label, 20, 0))
    yard.alert("after", find=kind)
    start(yard, fact="at load ward", find=kind)
    assert [bool(alert.objects) for alert in yard.alerts()] == [fits, fits]
    assert bool(yard.tasks().bindings) == fits


def test_a_job_tells_its_robot_to_go_and_may_not_send_another(yard):
    def job(name, robot):
        return {"task": name, "priority": 0, "goals": [{"goal": "g", "fact": ["at", robot, "dock"]}]}

    yard.append(pose(5, 5, 5, robot="r2"))
    with pytest.raises(WaylogError, match="moves the robot 'r2', but the task is for 'robot'"):
        yard.start_task(job("other", "r2"))
    yard.start_task(job("own", "robot"))
    assert values(yard, "instructions")[-1]["text"] == "Go to the dock."


def test_a_plain_task_keeps_the_words_of_its_predicate(yard):
    yard.append(task("at robot dock"))
    assert values(yard, "instructions")[-1]["text"] == "Move the robot to the dock."


@pytest.mark.parametrize("point", ["1,2", (1, 2, 3)])
def test_a_drive_to_a_bare_point_gives_it_no_name(yard, point):
    yard.goto(point)
    assert values(yard, "instructions")[-1]["text"] == "Drive to (1.00, 2.00)."


def test_a_function_executor_is_given_the_positions(yard):
    fetch(yard)
    given, stop = [], threading.Event()

    def execute(instruction):
        given.append(instruction.positions)
        stop.set()

    yard.run(execute, stop=stop)
    assert given[0] == {"crate": [2, 0, 0], "dock": [20, 0, 0]}
