"""Things by description and by number."""

import pytest

from tests.map.scenery import looks, thing
from tests.support import pose, relation, report, values
from waylog import WaylogError

pytestmark = pytest.mark.slow

NEAR, FAR, FARTHEST, STRAY = (
    thing("crate", 2),
    thing("crate", 3, 1),
    thing("crate", 4, -1),
    thing("crate", 1, -0.5),
)


@pytest.fixture
def store(memory):
    memory.name_place("store", polygon=[(1.5, -2), (5, -2), (5, 2), (1.5, 2)])
    memory.name_place("dock", centre=(22, 0), radius=2)
    memory.append(*looks([1, 2], NEAR, FAR, FARTHEST, STRAY))
    return memory


def fetch(name="fetch", goals=None, **description):
    goals = goals or [{"goal": "g", "fact": ["at", "crate", "dock"], "once": True}]
    things = [{"name": "crate", "in": "store", **description}]
    return {"task": name, "priority": 0, "things": things, "goals": goals}


def chosen(memory):
    """The x of each entity's object."""
    positions = {state.id: round(state.position[0]) for state in memory.objects(all=True)}
    return {bound.entity: positions[bound.object] for bound in memory.tasks().bindings}


def last(memory):
    return values(memory, "instructions")[-1]


def test_two_crates_from_the_store_are_chosen_delivered_and_seen_at_the_dock(store):
    store.start_task(fetch(count=2))
    assert chosen(store) == {"crate 1": 2, "crate 2": 3}
    assert [change["rule"] for change in values(store, "mutations") if change["type"] == "binding"] == [
        "choose"
    ] * 2
    assert (last(store)["text"], last(store)["positions"]["crate 1"][0]) == (
        "Move crate 1 to the dock.",
        2,
    )

    delivered = [thing("crate", 22), thing("crate", 22, 1)]
    store.append(*looks([20, 21], delivered[0], x=20), report(22, "g.1", task="fetch"))
    store.append(*looks([23, 24], delivered[0], x=20))
    assert last(store)["goal"] == "g.2"
    store.append(report(40, "g.2", task="fetch"), *looks([41, 42], *delivered, x=20))
    assert chosen(store) == {"crate 1": 22, "crate 2": 22}
    assert (store.tasks().tasks[0].status, len(values(store, "instructions"))) == ("done", 2)


def test_a_crate_that_was_at_the_dock_already_is_no_delivery(store):
    store.append(*looks([5, 6], thing("crate", 22), x=20))
    store.start_task(fetch())
    store.append(report(10, "g", task="fetch"), *looks([11, 12], thing("crate", 22), x=20))
    assert store.tasks().tasks[0].goals[0].status == "pending"


def test_with_no_place_to_take_it_from_a_thing_that_meets_the_goal_already_is_chosen(store):
    store.append(*looks([5, 6], thing("crate", 22), x=20), pose(7))
    store.start_task({**fetch(), "things": [{"name": "crate"}]})
    assert (store.tasks().tasks[0].status, values(store, "instructions")) == ("done", [])


def test_the_next_job_is_not_sent_for_a_crate_that_was_delivered_unless_it_is_seen_there_again(store):
    store.start_task(fetch("first"))
    store.append(report(10, "g", task="first"), *looks([11, 12], thing("crate", 22), x=20), pose(13))
    assert store.tasks().candidates == []
    store.start_task(fetch("second"))
    assert chosen(store) == {"crate": 3}
    store.cancel_task("second")
    store.append(*looks([20, 21], NEAR, FAR, FARTHEST, STRAY))
    store.start_task(fetch("third"))
    assert chosen(store) == {"crate": 2}


def test_the_choice_is_made_again_when_the_thing_goes_missing_and_so_is_its_instruction(store):
    store.start_task(fetch())
    store.append(*looks([10, 11, 12], FAR, FARTHEST, STRAY))
    assert chosen(store) == {"crate": 3}
    assert (last(store)["positions"]["crate"][0], last(store)["attempt"]) == (3, 2)


def test_what_the_robot_may_have_taken_is_not_replaced_until_its_skill_has_failed(store):
    store.start_task(fetch())
    store.append(report(9, "g", "started", task="fetch"), *looks([10, 11, 12], FAR, FARTHEST, STRAY))
    assert chosen(store) == {"crate": 2}
    store.append(report(13, "g", "failed", task="fetch"))
    assert last(store)["positions"]["crate"][0] == 3


def test_a_thing_that_the_map_lacks_is_listed_and_is_chosen_once_it_is_seen(store):
    store.start_task(fetch(find="red crate"))
    assert (chosen(store), list(last(store)["positions"])) == ({}, ["dock"])
    assert store.tasks().tasks[0].unfound == ("crate",)
    store.append(*looks([10, 11], thing("red crate", 5, 1.8)))
    assert (chosen(store), store.tasks().tasks[0].unfound) == ({"crate": 5}, ())


def test_jobs_in_force_get_different_objects_and_a_later_job_gets_what_is_free_again(store):
    store.start_task(fetch("first"))
    store.start_task(fetch("second"))
    assert chosen(store) == {"crate": 2, "crate 2": 3}
    store.cancel_task("first")
    store.start_task(fetch("third", count=2))
    assert chosen(store) == {"crate 1": 2, "crate 2": 3, "crate 3": 4}


def test_each_run_of_a_schedule_takes_another_crate_from_the_store(store):
    store.start_task({**fetch(), "schedule": "every 100 seconds", "time": 3})
    store.append(report(10, "g", task="fetch"), *looks([11, 12], thing("crate", 22), x=20))
    assert store.tasks().tasks[0].status == "scheduled"
    store.append(*looks([20, 21, 22], FAR, FARTHEST, STRAY), pose(200))
    assert (store.tasks().tasks[0].status, last(store)["positions"]["crate"][0]) == ("open", 3)


def test_a_robot_finishes_the_steps_of_one_crate_before_it_begins_those_of_the_next(store):
    steps = [
        {"goal": "take", "fact": ["held", "crate"], "once": True},
        {"goal": "put", "fact": ["on", "crate", "cart"], "once": True, "after": ["take"]},
        {"goal": "shut", "fact": ["closed", "gate"], "once": True, "after": ["put"]},
    ]
    store.start_task(fetch(goals=steps, count=2))
    for time in range(10, 15):
        seen = {**relation(time, "", source="operator"), "fact": last(store)["steps"][-1]}
        store.append(seen, report(time, last(store)["goal"], task="fetch"))
    order = [instruction["goal"] for instruction in values(store, "instructions")]
    assert (order, store.tasks().tasks[0].status) == (["take.1", "put.1", "take.2", "put.2", "shut"], "done")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"things": [{"name": "crate", "in": "stor"}]}, "unknown place 'stor' for the thing 'crate'"),
        ({"goals": [{"goal": "g", "fact": ["at", "crate", "dok"]}]}, "unknown place 'dok' in goal 'g'"),
        ({"things": [{"name": "cup"}]}, "no goal names the thing 'cup'"),
        ({"things": [{"name": "crate"}] * 2}, "two things are named"),
        ({"things": [{"name": "crate", "count": 0}]}, "count"),
        ({"things": [{"name": "crate", "count": 2}, {"name": "dock", "count": 3}]}, "different counts"),
        ({"goals": [{"goal": "g", "fact": ["held", "crate"], "after": ["h"]}]}, "unknown goal 'h'"),
    ],
)
def test_a_bad_description_is_refused_with_the_cause_and_changes_nothing(store, change, cause):
    with pytest.raises(WaylogError, match=cause):
        store.start_task({**fetch(), **change})
    assert (store.tasks().tasks, chosen(store)) == ([], {})
