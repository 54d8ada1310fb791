"""Random jobs, disturbances and failures, against a simulated robot."""

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from tests.tasks.jobs import job
from tests.tasks.kitchen import Kitchen

pytestmark = pytest.mark.slow

MOVES = [
    *(f"at {thing} {place}" for thing in ("cup", "block", "bowl") for place in ("table", "shelf")),
    *("inside cup bowl", "inside block bowl"),
]
FACTS = [*MOVES, "open fridge", "closed fridge"]
NAMES = ["first", "second", "third"]
once = st.sampled_from(["", " once", " once"])


@st.composite
def random_goals(draw):
    phrases = []
    for number in range(draw(st.integers(1, 4))):
        fact = draw(st.sampled_from(["", "", "", "not "])) + draw(st.sampled_from(FACTS))
        after = " ".join(f"g{earlier}" for earlier in range(number) if draw(st.booleans()))
        phrases.append(f"g{number}: {fact}{draw(once)}" + (f" after {after}" if after else ""))
    return phrases


fridge_goals = st.builds(
    lambda b, c: ["a: open fridge once", f"b: inside milk fridge{b} after a", f"c: closed fridge{c} after b"],
    once,
    once,
)
jobs = st.builds(
    lambda goals, priority, more: job(*goals, priority=priority, **more),
    st.one_of(random_goals(), random_goals(), fridge_goals),
    st.sampled_from([0, 0, 1, -1, None]),
    st.sampled_from([{}, {}, {"deadline": 3}, {"repair_window": "00:01-23:00"}, {"schedule": "every day"}]),
)
happenings = st.one_of(
    st.tuples(st.just("start"), jobs),
    st.tuples(st.just("disturb"), st.sampled_from([*FACTS, "at milk table"])),
    st.tuples(st.just("work"), st.just(True)),
    st.tuples(st.just("work"), st.booleans()),
    st.tuples(st.sampled_from(["cancel", "resume"]), st.sampled_from(NAMES)),
)


@settings(max_examples=150)
@given(st.lists(happenings, min_size=6, max_size=25))
def test_the_invariants_hold_and_every_job_that_can_be_done_ends(history):
    kitchen, names = Kitchen(), list(NAMES)
    kitchen.send({"type": "settings", "values": {"task.attempts": 30, "task.repairs": 60}})
    kitchen.send(job("x: held box", name="names the things", robot="other"))
    kitchen.look()
    for kind, what in history:
        if kind == "start" and names:
            kitchen.send({**what, "task": names[0]})
            names = [name for name in names if name not in kitchen.bench.fold.state.tasks]
        elif kind == "disturb":
            kitchen.disturb(tuple(what.split()))
        elif kind == "work":
            kitchen.work(succeeds=what)
        elif kind != "start":
            kitchen.send({"type": kind, "task": what})

    kitchen.bench.time += 60  # The repair windows open.
    for _ in range(60):
        was_idle = not kitchen.running
        kitchen.work()
        if was_idle and not kitchen.running:
            break
    assert not kitchen.running, "the robot never comes to rest"
    stored = kitchen.bench.fold.state.tasks
    for task in (kitchen.bench.task(name) for name in NAMES if name in stored):
        if not (task.status == "open" and stored.is_current(stored[task.task])):
            event(task.status)
        elif any("gives way" in (goal.reason or "") for goal in task.goals):
            event("gives way")
        else:
            event("kept")
            assert not all(goal.once for goal in task.goals), "a job of steps has not ended"
            assert all(goal.status == "satisfied" for goal in task.goals)
            assert all(goal.once or kitchen.holds(goal.fact, goal.value) for goal in task.goals)
