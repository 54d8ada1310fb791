"""the cost of folding a frame with a thousand alert rules, against the same frame with none"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from benchmarks.generated import OBJECTS_A_SITE, SECONDS_A_FRAME, Campus
from benchmarks.growth import Folded
from benchmarks.timing import medians, processor_seconds, verdict
from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.tables import TableStore
from waylog.schemas.alerts import SetAlert
from waylog.schemas.edits import NamePlace
from waylog.schemas.ledger import Entry

RULES, FRAMES, ROUNDS = 1000, 250, 31
SITES = RULES // OBJECTS_A_SITE
Commands = Iterator[NamePlace | SetAlert]


def rule(number: int, find: str, place: str) -> SetAlert:
    """A third are raised, a third stay pending, and a third are of absence and stay clear."""
    return SetAlert(f"rule {number}", find, place, 1e6 * (number % 3), absent=number % 3 == 2, time=0)


def every_object(campus: Campus) -> Commands:
    """each object has a rule, with its label and its site"""
    for site, labels in enumerate(campus.sites):
        yield NamePlace(f"site {site}", list(campus.position(site)), 2.0, time=0)
        for slot, label in enumerate(labels):
            yield rule(site * OBJECTS_A_SITE + slot, label, f"site {site}")


def every_label_in_one_hall(campus: Campus) -> Commands:
    """each label has two rules, in one polygon that holds the campus"""
    yield NamePlace("hall", polygon=[[-9, -9], [999, -9], [999, 999], [-9, 999]], time=0)
    for number in range(RULES):
        yield rule(number, campus.labels[number % len(campus.labels)], "hall")


def one_object(campus: Campus) -> Commands:
    """all are for one object, which is in every frame"""
    yield NamePlace("exit", list(campus.position(0)), 2.0, time=0)
    for number in range(RULES):
        yield rule(number, campus.sites[0][0], "exit")


def storm(campus: Campus) -> Commands:
    """each object has a rule, and an alert is raised in every tenth frame"""
    times = count(0.0, 10 * SECONDS_A_FRAME)
    for command in every_object(campus):
        is_rule = isinstance(command, SetAlert)
        yield replace(command, seconds=next(times), absent=False) if is_rule else command


class Stored:
    """A campus in RocksDB, which is written after each batch as the projector writes it."""

    def __init__(self, stack: ExitStack) -> None:
        folder = Path(stack.enter_context(TemporaryDirectory()), "store")
        self._store = TableStore(stack.enter_context(closing(RocksStore.writer(folder, wait=0))))
        self.folded = Folded(RULES, self._store)

    def seconds_a_frame(self, sites: list[int]) -> float:
        return self.folded.seconds_a_frame(sites) + processor_seconds(self._store.flush) / len(sites)


def compare(commands: Callable[[Campus], Commands], sites: list[int]) -> float:
    with ExitStack() as stack:
        plain, watched = Stored(stack), Stored(stack)
        projection = watched.folded.projection
        for command in commands(watched.folded.campus):
            projection.fold(Entry(command, None, 0.0), 0)
        assert sum(bool(alert.inside) for alert in projection.alerts) == RULES
        measures = (partial(stored.seconds_a_frame, sites) for stored in (plain, watched))
        without, with_rules = medians(*measures, rounds=ROUNDS)
    print(f"  {commands.__doc__}: {with_rules * 1e6:.0f} µs a frame, against {without * 1e6:.0f} µs")
    return with_rules / without


def main() -> None:
    patrol = [frame % SITES for frame in range(FRAMES)]
    for commands, sites in (
        (every_object, patrol),
        (every_label_in_one_hall, patrol),
        (one_object, [0] * FRAMES),
    ):
        verdict("cost with the rules over the cost without", compare(commands, sites), at_most=1.2)
    print(f"  cost in that storm over the cost without rules: {compare(storm, patrol):.2f}")
