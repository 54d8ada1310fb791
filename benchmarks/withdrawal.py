"""the cost of a withdrawal among many facts, against its cost among few"""

import random
import tempfile
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from benchmarks.timing import medians, seconds, verdict
from waylog.projections.fold import Projection
from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.tables import TableStore
from waylog.schemas.ledger import Entry
from waylog.schemas.task_events import RelationObserved, SkillReported, StartTask, Wanted
from waylog.schemas.task_records import RepairQueued

SIZES = (1_000, 100_000)
FACTS_A_BOWL = 3  # The bowl's place, the block in it, and the block's derived place.
KINDS = ("block", "bowl")
ROUNDS, WITHDRAWALS = 5, 60


class Warehouse:
    """Bowls on shelves, each with a block in it."""

    def __init__(self, facts: int, disk: RocksStore) -> None:
        self._disk, self._clock, self._chance = disk, count(), random.Random(0)
        bowls = -(-facts // FACTS_A_BOWL)
        # Each withdrawal gets a bowl of its own, so both sizes have the same history of tasks.
        self._untouched = self._chance.sample(range(bowls), ROUNDS * WITHDRAWALS)
        self._open()
        names = ["floor", *(f"shelf{n}" for n in range(9)), *(f"{k}{n}" for n in range(bowls) for k in KINDS)]
        self._fold(
            StartTask("stock", (Wanted("g", ("at", "bowl0", "shelf0")),), tuple(names), time=0.0, robot="b")
        )
        for number in range(bowls):
            self._fold(self._seen("at", f"bowl{number}", f"shelf{number % 9}"))
            self._fold(self._seen("inside", f"block{number}", f"bowl{number}"))
        self._store.flush()
        self.facts = sum(
            belief.active for thing in self._projection.tasks.entities for belief in thing.beliefs
        )

    def seconds_a_withdrawal(self) -> float:
        """From the evidence to the stored state and the repair, with nothing cached in the fold."""
        taken = 0.0
        for _ in range(WITHDRAWALS):
            task = self._task(number := self._untouched.pop())
            self._fold(task)
            self._store.flush()
            self._open()
            outputs = []
            fallen = self._seen("at", f"block{number}", "floor")
            taken += seconds(lambda f=fallen, o=outputs: (o.extend(self._fold(f)), self._store.flush()))
            assert sum(isinstance(output, RepairQueued) for output in outputs) == 1
            self._fold(self._seen("inside", f"block{number}", f"bowl{number}"))
            self._fold(SkillReported(task.task, "g1", "finished", True, time=0.0))
        return taken / WITHDRAWALS

    def _task(self, number: int) -> StartTask:
        block, bowl, shelf = f"block{number}", f"bowl{number}", f"shelf{number % 9}"
        goals = (Wanted("g1", ("inside", block, bowl)), Wanted("g2", ("at", block, shelf)))
        return StartTask(f"tidy {number}", goals, time=0.0)

    def _seen(self, *fact: str) -> RelationObserved:
        return RelationObserved(fact, "operator", time=float(next(self._clock)))

    def _fold(self, *events) -> list:
        entries = (Entry(event, None, 0.0) for event in events)
        return [output for entry in entries for output in self._projection.fold(entry, next(self._clock))]

    def _open(self) -> None:
        self._store = TableStore(self._disk)
        self._projection = Projection(self._store, "warehouse")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        disks = [
            stack.enter_context(closing(RocksStore.writer(Path(folder, str(size)), wait=0))) for size in SIZES
        ]
        stores = [Warehouse(size, disk) for size, disk in zip(SIZES, disks, strict=True)]
        costs = medians(*(store.seconds_a_withdrawal for store in stores), rounds=ROUNDS)
        for store, cost in zip(stores, costs, strict=True):
            print(f"  {store.facts:,} facts: {cost * 1e6:.0f} µs a withdrawal")
    verdict("cost at the larger size over the smaller", costs[1] / costs[0], at_most=2)
