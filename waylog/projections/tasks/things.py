"""A task's described things, such as "two crates": an entity for each, and goals for each entity."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import count, islice

from msgspec.structs import replace

from waylog.projections.outputs import EventRefused
from waylog.schemas.fields import MAX_GOALS, MAX_NAME_LENGTH
from waylog.schemas.task_events import StartTask, Thing, Wanted


def expand(command: StartTask, is_free: Callable[[str], bool]) -> tuple[StartTask, dict[str, Thing]]:
    """Return a task with its goals written out for each described entity, and the entities' descriptions.

    Two crates become `crate 1` and `crate 2`, and the goal `g` that names them `g.1` and `g.2`. An entity
    whose name is not free gets the next number.
    """
    if not command.things:
        return command, {}
    _check(command)
    in_use = {*command.entities, *(name for goal in command.goals for name in goal.fact[1:])}
    names: dict[str, list[str]] = {}
    for thing in command.things:
        numbered = (_numbered(thing.name, " ", n) for n in count(1 if thing.number > 1 else 2))
        free = (name for name in numbered if name not in in_use and is_free(name))
        is_plain = thing.number == 1 and is_free(thing.name)
        names[thing.name] = [thing.name] if is_plain else list(islice(free, thing.number))
        in_use.update(names[thing.name])
    described = {name: thing for thing in command.things for name in names[thing.name]}
    return replace(command, goals=_goals(command.goals, names)), described


def _check(command: StartTask) -> None:
    """Refuse a thing that is described twice, or that no goal names."""
    named = {name for goal in command.goals for name in goal.fact[1:]}
    for name, times in Counter(thing.name for thing in command.things).items():
        if times > 1:
            raise EventRefused(f"two things are named {name!r}")
        if name not in named:
            raise EventRefused(f"no goal names the thing {name!r}")


def _goals(goals: Sequence[Wanted], names: dict[str, list[str]]) -> tuple[Wanted, ...]:
    """Return the goals with a copy for each entity. A copy comes after the copies of the same number."""
    copies = {goal.goal: _copies(goal, names) for goal in goals}
    if (total := sum(copies.values())) > MAX_GOALS:
        raise EventRefused(f"the things make {total} goals, and a task has at most {MAX_GOALS}")

    def copy_name(goal: str, n: int) -> str:
        return _numbered(goal, ".", n + 1) if copies.get(goal, 1) > 1 else goal

    def copy(goal: Wanted, n: int, previous: Sequence[str]) -> Wanted:
        entities = (names[name][n % len(names[name])] if name in names else name for name in goal.fact[1:])
        after = [copy_name(name, n - 1) for name in previous if n]
        for name in goal.after or ():
            is_paired = copies.get(name) == copies[goal.goal]
            after += [copy_name(name, m) for m in ([n] if is_paired else range(copies.get(name, 1)))]
        return replace(
            goal, goal=copy_name(goal.goal, n), fact=(goal.fact[0], *entities), after=after or None
        )

    ends = dict(_chain_ends(goals, copies))
    in_turn = [copy(goal, n, ends.get(goal.goal, ())) for goal in goals for n in range(copies[goal.goal])]
    try:
        TopologicalSorter({goal.goal: goal.after or () for goal in in_turn}).prepare()
    except CycleError:  # A single step lies among those of the things, so they all take it together.
        return tuple(copy(goal, n, ()) for goal in goals for n in range(copies[goal.goal]))
    return tuple(in_turn)


def _chain_ends(goals: Sequence[Wanted], copies: dict[str, int]) -> Iterator[tuple[str, list[str]]]:
    """Yield the first goal of each chain of repeated steps, with the last ones.

    The next entity's chain waits for those, so that a robot puts one crate down before it picks up another.
    """
    earlier = {
        goal.goal: [name for name in goal.after or () if copies.get(name) == copies[goal.goal] > 1]
        for goal in goals
    }
    awaited = {name for names in earlier.values() for name in names}
    last = [name for name in earlier if earlier[name] and name not in awaited]
    for first in (name for name in earlier if name in awaited and not earlier[name]):
        yield first, [name for name in last if copies[name] == copies[first]]


def _copies(goal: Wanted, names: dict[str, list[str]]) -> int:
    """Return how often a goal is repeated. Refuses one whose two things cannot be paired off."""
    numbers = {len(names[name]) for name in goal.fact[1:] if name in names} - {1}
    if len(numbers) > 1:
        raise EventRefused(f"goal {goal.goal!r} pairs things of different counts")
    return numbers.pop() if numbers else 1


def _numbered(name: str, separator: str, number: int) -> str:
    """Return a name with a number after it, cut short if that would make it too long."""
    suffix = f"{separator}{number}"
    return name[: MAX_NAME_LENGTH - len(suffix)] + suffix
