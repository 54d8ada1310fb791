"""the cost of folding a frame with a thousand alert rules, against the same frame with none"""

from collections.abc import Callable, Iterator

from benchmarks.generated import OBJECTS_A_SITE, Campus
from benchmarks.growth import Folded
from benchmarks.timing import medians, verdict
from waylog.schemas.alerts import SetAlert
from waylog.schemas.edits import NamePlace
from waylog.schemas.ledger import Entry

RULES, FRAMES, ROUNDS = 1000, 400, 21
SITES = RULES // OBJECTS_A_SITE
Commands = Iterator[NamePlace | SetAlert]


def rule(number: int, find: str, place: str) -> SetAlert:
    """A third are of absence. They come due one after another, while the frames are timed."""
    return SetAlert(f"rule {number}", find, place, 15.0 * number, absent=number % 3 == 0, time=0)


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


def compare(commands: Callable[[Campus], Commands], sites: list[int]) -> None:
    plain, watched = Folded(RULES), Folded(RULES)
    for command in commands(watched.campus):
        watched.projection.fold(Entry(command, None, 0.0), 0)
    assert sum(bool(alert.inside) for alert in watched.projection.alerts) == RULES
    costs = medians(
        *(lambda each=each: each.seconds_a_frame(sites) for each in (plain, watched)), rounds=ROUNDS
    )
    print(f"  {commands.__doc__}: {costs[1] * 1e6:.0f} µs a frame, against {costs[0] * 1e6:.0f} µs")
    verdict("cost with the rules over the cost without", costs[1] / costs[0], at_most=1.2)


def main() -> None:
    rounds_of_the_campus = [frame % SITES for frame in range(FRAMES)]
    compare(every_object, rounds_of_the_campus)
    compare(every_label_in_one_hall, rounds_of_the_campus)
    compare(one_object, [0] * FRAMES)
