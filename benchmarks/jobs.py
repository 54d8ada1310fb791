"""the cost of a robot's 3,000th task, against the cost of its first"""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from benchmarks.timing import processor_seconds, verdict
from waylog.projections.fold import Projection
from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import Event
from waylog.schemas.ledger import Entry
from waylog.schemas.records import Mutation
from waylog.schemas.task_events import CancelTask, RelationObserved, SkillReported, StartTask, Wanted
from waylog.schemas.task_records import InstructionIssued

TASKS, ROUNDS = 3000, 41
THINGS = ("milk", "fridge", "table")
TIDY = (("inside", "milk", "fridge"), ("closed", "fridge"))


def queued(name: str) -> StartTask:
    """queued jobs of three steps, which end"""
    goals = (
        Wanted("a", ("open", "fridge"), once=True),
        Wanted("b", ("inside", "milk", "fridge"), once=True, after=["a"]),
        Wanted("c", ("closed", "fridge"), once=True, after=["b"]),
    )
    return StartTask(name, goals, THINGS, priority=0, time=0.0)


def taking_over(name: str) -> StartTask:
    """tasks of two lasting goals, each of which takes over"""
    return StartTask(name, tuple(Wanted(fact[0], fact) for fact in TIDY), THINGS, time=0.0)


class Kitchen:
    """A robot that gets one task after another, all about the same things, and reaches each goal at once."""

    def __init__(self, make_task: Callable[[str], StartTask], disk: RocksStore) -> None:
        self._make_task, self._store, self._clock = make_task, TableStore(disk), count()
        self._projection = Projection(self._store, "kitchen")
        self.mutations = 0
        """Those of the last task."""
        # The first task finds the kitchen as every later one does. Only a task can name its things.
        self._fold(StartTask("names", (Wanted("g", ("found", "milk")),), THINGS, time=0.0, robot="other"))
        self._fold(CancelTask("names", time=0.0))
        for fact in (("on", "milk", "table"), ("open", "fridge"), *TIDY):
            self._observe(*fact)

    def run_task(self) -> None:
        """From the task's start to its last report, with the state stored after each record."""
        self.mutations, task = 0, self._make_task(f"task {next(self._clock)}")
        self._fold(task)
        self._observe("on", "milk", "table")
        if not task.goals[0].once:
            self._observe("open", "fridge")
        while running := self._projection.tasks.tasks.robots[task.robot].running:
            self._carry_out(running.instruction)

    def _carry_out(self, instruction: InstructionIssued) -> None:
        for fact in instruction.steps:
            self._observe(*fact)
        self._fold(SkillReported(instruction.task, instruction.goal, "finished", True, time=0.0))

    def _observe(self, *fact: str) -> None:
        self._fold(RelationObserved(fact, "operator", time=float(next(self._clock))))

    def _fold(self, event: Event) -> None:
        outputs = self._projection.fold(Entry(event, None, 0.0), next(self._clock))
        self.mutations += sum(isinstance(output, Mutation) for output in outputs)
        self._store.flush()


def compare(make_task: Callable[[str], StartTask], disks: Iterator[RocksStore]) -> None:
    """Each round times the first task of a new scope, and one more in a scope that has had 2,999."""
    old, firsts, lasts = Kitchen(make_task, next(disks)), [], []
    for _ in range(TASKS - 1):
        old.run_task()
    for _ in range(ROUNDS):
        new = Kitchen(make_task, next(disks))
        firsts.append(processor_seconds(new.run_task))
        lasts.append(processor_seconds(old.run_task))
    first, last = statistics.median(firsts), statistics.median(lasts)
    print(f"  {make_task.__doc__}")
    print(f"  the first: {first * 1e3:.1f} ms and {new.mutations} mutations")
    print(f"  after {TASKS - 1:,}: {last * 1e3:.1f} ms and {old.mutations} mutations")
    verdict("time of the last over the first", last / first, at_most=1.2)
    verdict("mutations of the last over the first", old.mutations / new.mutations, at_most=1.2)


def main() -> None:
    for make_task in (queued, taking_over):
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            stores = (RocksStore.writer(Path(folder, str(number)), wait=0) for number in count())
            compare(make_task, (stack.enter_context(closing(store)) for store in stores))
