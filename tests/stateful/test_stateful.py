"""No sequence of valid events may raise in the fold or in a query, or leave a scope inconsistent.

The runs are seeded. For a long search with a new seed, give the number of examples for each machine:

    STATEFUL_EXAMPLES=5000 pytest tests/stateful -m slow
"""

import os
from contextlib import closing
from typing import get_args, get_type_hints

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.stateful import internals, machines
from tests.stateful.pipeline import Home
from waylog.schemas.ledger import Entry

pytestmark = pytest.mark.slow

SEARCH_EXAMPLES = int(os.environ.get("STATEFUL_EXAMPLES", 0))
LEDGER_TYPES = {kind.__struct_config__.tag for kind in get_args(get_type_hints(Entry)["event"])}


@pytest.fixture
def run(tmp_path):
    """Runs a machine, and returns the types of the events that were folded."""

    def run_machine(machine, examples, steps):
        options = settings(
            max_examples=SEARCH_EXAMPLES or examples,
            derandomize=not SEARCH_EXAMPLES,
            stateful_step_count=steps,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(lambda: machine(home, memory), settings=options)
        return set(home.folded_types)

    with closing(Home(tmp_path)) as home, internals.open_memory(tmp_path / "reader") as memory:
        yield run_machine


@pytest.mark.parametrize(
    ("machine", "examples", "steps"), [(machines.Everything, 20, 50), (machines.Edits, 25, 20)]
)
def test_short_runs_keep_a_scope_consistent(run, machine, examples, steps):
    run(machine, examples, steps)


def test_every_type_of_event_keeps_a_scope_consistent(run):
    run(machines.LongLived, examples=15, steps=30)
    folded = run(machines.Everything, examples=60, steps=60)
    for part in (machines.Tasks, machines.Edits, machines.WatchedMap):
        if folded != LEDGER_TYPES:  # Among all the rules, a rare one may not have been drawn.
            folded = run(part, examples=40, steps=60)
    assert folded == LEDGER_TYPES, "a type of event has no rule"


@pytest.mark.parametrize(
    ("machine", "examples", "steps"),
    [
        (machines.Edits, 70, 20),
        (machines.RoughMap, 40, 50),
        (machines.WatchedMap, 20, 40),
        (machines.Tasks, 30, 50),
        (machines.MappedTasks, 15, 40),
        (machines.EditedTasks, 30, 50),
    ],
)
def test_longer_runs_keep_a_scope_consistent(run, machine, examples, steps):
    run(machine, examples, steps)
