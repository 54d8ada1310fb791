"""Random histories, and the simulator, against the invariants."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import relation, report, task
from tests.tasks import invariants
from tests.tasks.bench import Bench
from waylog.evaluation.episode import KINDS, Episode
from waylog.evaluation.repair import evaluate
from waylog.evaluation.strategies import ExplicitInvalidation
from waylog.evaluation.tabletop import NoiseRates
from waylog.schemas.task_records import InstructionIssued, RepairQueued

pytestmark = pytest.mark.slow

MOVABLE, PLACES = ["block", "bowl", "tray"], ["shelf", "floor"]
FACTS = [
    *(f"at {thing} {place}" for thing in MOVABLE for place in PLACES),
    *(f"inside {thing} {holder}" for thing in MOVABLE for holder in MOVABLE if thing != holder),
    *("on bowl shelf", "covered_by block tray", "held block", "held bowl", "at block tray"),
]
GOALS = ["inside block bowl", "at bowl shelf", "at block shelf", "at tray floor"]

claims = st.tuples(st.sampled_from(FACTS), st.sampled_from([True, True, True, False]))
times = st.integers(0, 40).map(lambda quarter: quarter / 4)
goals = st.sampled_from(["g1", "g2", "g3", "g4"])
events = st.one_of(
    *[
        st.builds(
            lambda t, claim, source: relation(t, *claim, source),
            times,
            claims,
            st.sampled_from(["operator", "vision"]),
        )
    ]
    * 2,
    st.builds(
        lambda t, claim, camera: relation(t, *claim, careful=True, camera=camera),
        times,
        st.tuples(st.sampled_from(GOALS), st.booleans()),
        st.sampled_from(["left", "right"]),
    ),
    st.builds(
        lambda t, claim: relation(t, *claim, "operator"),
        times,
        st.tuples(st.sampled_from(GOALS), st.booleans()),
    ),
    st.builds(report, times, goals, st.sampled_from(["started", "finished", "failed", "expired"])),
    st.builds(
        lambda type, goal: {"type": type, "time": 0, "task": "tidy", "goal": goal},
        st.sampled_from(["retry", "cancel", "resume"]),
        st.none() | goals,
    ),
    st.builds(lambda fact: task(fact, name="second"), st.sampled_from(FACTS)),
    st.builds(lambda fact: {**task(fact), "type": "change"}, st.sampled_from(FACTS)),
)


@settings(max_examples=150)
@given(st.lists(events, min_size=15, max_size=50), st.booleans())
def test_after_every_record_the_state_equals_recomputing_from_nothing(history, in_order):
    bench = Bench(*GOALS)
    for step, event in enumerate(history):
        repairing = {skill.goal for skill in bench.task().queue if skill.repair}
        active, issued = bench.fold.state.tasks.robots["robot"].running, len(bench.outputs)
        bench.send({**event, "time": step} if in_order else event)
        invariants.check(bench.fold.projection)
        announced = [
            o.goal for o in bench.outputs[issued:] if isinstance(o, RepairQueued) and o.task == "tidy"
        ]
        assert len(announced) == len(set(announced) - repairing), "a repair was queued twice"
        if active and event["type"] == "relation":
            assert bench.fold.state.tasks.robots["robot"].running.instruction == active.instruction
    ids = [instruction.id for instruction in bench.instructions]
    assert len(ids) == len(set(ids))


@settings(max_examples=150)
@given(st.lists(st.tuples(times, claims), min_size=4, max_size=20, unique_by=lambda each: each[0]))
def test_late_evidence_never_overrides_newer_and_the_newest_always_stands(history):
    bench = Bench(*GOALS)
    things = bench.fold.state.entities
    for count, (time, (fact, value)) in enumerate(history, 1):
        newer = [b for thing in things for b in thing.beliefs if b.observed and b.evidence.time > time]
        bench.send(relation(time, fact, value, "operator"))
        invariants.check(bench.fold.projection)
        for belief in (each for each in newer if not each.observed):
            # Late evidence may reveal a conflict, but only what is newer still can win it.
            rivals = [other for other in things[belief.fact[1]].beliefs if other.active]
            assert any(other.support.time > belief.evidence.time for other in rivals)
        _, (newest, newest_value) = max(history[:count])
        assert "not " * (not newest_value) + newest in bench.active


class Watched(ExplicitInvalidation):
    """Checks the invariants after every change, and each instruction against the simulator's own physics."""

    def feed(self, event):
        if outputs := super().feed(event):
            invariants.check(self.projection)
        for instruction in (each for each in outputs if isinstance(each, InstructionIssued)):
            self.check_undoes_nothing(instruction)
        return outputs

    def check_undoes_nothing(self, instruction):
        table = copy.deepcopy(self.table)
        if all(self.believes(fact) for fact in table.support.values()):  # It knows how things stand.
            kept = [
                g.fact
                for g in self.state.tasks[instruction.task].goals.values()
                if g.is_kept and table.holds(g.fact)
            ]
            for step in instruction.steps:
                table.put(step)
                assert all(map(table.holds, kept)), instruction
            self.checked += 1


@pytest.mark.parametrize(
    "noise", [NoiseRates(), NoiseRates(0.4, 0.6, 0.2, 0.15, 0.2, 0.2)], ids=["usual", "severe"]
)
def test_the_invariants_hold_in_the_simulator(noise):
    checked = second_tasks = 0
    for number in range(14):
        strategy = Watched()
        episode = Episode(f"invariants {number}", KINDS[min(number, 2)], strategy, noise)
        strategy.table, strategy.checked = episode.table, 0
        episode.run()
        for goal in strategy.state.tasks[episode.task].goals.values():
            assert goal.status != "failed" or goal.fruitless >= 3 or goal.withdrawals > 10
        checked, second_tasks = checked + strategy.checked, second_tasks + (episode.task == "second")
    assert checked > 20
    assert second_tasks > 0


def test_two_hundred_episodes_end_physically_true_and_none_claims_it_falsely():
    result = evaluate(seed=0, episodes=200)
    assert (result["total"], result["wrong"]) == (200, 0)
    assert result["correct"] >= 190
    assert result["needless_repairs"] <= 15
    assert result["strategies"]["direct update"]["wrong"] > 50, "the scorer cannot see a false success"
