"""The one table of predicates. A predicate's kind decides how its facts conflict and what follows from them.

hold   An entity has one hold. It is wherever its holder is, or at the holder if that is a place.
grip   A hold from which no place follows. Naming the gripper is optional.
place  An entity has one place.
state  True or false by itself, of one entity or two.
"""

import re
from difflib import get_close_matches

from waylog.projections.outputs import EventRefused
from waylog.projections.store.tables import TableStore
from waylog.schemas.task_events import FOUND, DefinePredicate, Fact, PredicateKind, format_fact
from waylog.schemas.task_records import Predicate

AT = "at"
BUILT_IN_PREDICATES = [
    Predicate("inside", "hold", "Put the {thing} in the {target}."),
    Predicate("on", "hold", "Put the {thing} on the {target}."),
    Predicate("covered_by", "hold", "Cover the {thing} with the {target}."),
    Predicate("held", "grip", "Pick up the {thing}."),
    Predicate(AT, "place", "Move the {thing} to the {target}."),
    Predicate(FOUND, "state", "Look for the {thing}."),
]
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class PredicateTable:
    """The predicates of one scope: the built-in ones, and those that users have defined or reworded."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._defined = store.table(scope, "predicates", Predicate)
        self.by_name = {predicate.name: predicate for predicate in (*BUILT_IN_PREDICATES, *self.defined)}

    @property
    def defined(self) -> list[Predicate]:
        """The predicates that users have defined or reworded."""
        return list(self._defined.scan())

    def kind(self, fact: Fact) -> PredicateKind:
        """Return the kind of a fact's predicate: hold, grip, place or state."""
        return self.by_name[fact[0]].kind

    def is_hold(self, fact: Fact) -> bool:
        """Return whether the fact says what holds its entity, be that another entity or a gripper."""
        return self.kind(fact) in ("hold", "grip")

    def entities(self, fact: Fact) -> tuple[str, ...]:
        """Return the names of the entities in a fact. A gripper is part of the robot, and no entity."""
        return fact[1:2] if self.kind(fact) == "grip" else fact[1:]

    def same(self, a: Fact, b: Fact) -> bool:
        """Return whether two facts speak of the same matter, as `held(cup)` and `held(cup, left)` do."""
        return a == b or (self.kind(a) == "grip" and a[:2] == b[:2] and len(a) != len(b))

    def wording(self, fact: Fact, target: str | None = None) -> str:
        """Return the instruction that would make a fact true. `target` replaces the name of its target."""
        names = {"thing": fact[1], "target": target or fact[-1]}
        template = self.by_name[fact[0]].instruction
        if self.kind(fact) == "grip" and len(fact) == 3 and "{target}" not in template:
            template += " Use the {target} gripper."
        return PLACEHOLDER.sub(lambda found: names[found[1]], template)

    def check(self, fact: Fact) -> None:
        """Refuse a fact that has an unknown predicate, lacks an entity, or relates an entity to itself."""
        if fact[0] not in self.by_name:
            similar = get_close_matches(fact[0], self.by_name, 1)
            hint = f"; did you mean {similar[0]!r}?" if similar else ""
            raise EventRefused(f"unknown predicate {fact[0]!r}, not one of {', '.join(self.by_name)}{hint}")
        if self.kind(fact) in ("hold", "place") and len(fact) < 3:
            raise EventRefused(f"{format_fact(fact)} needs a second entity")
        if fact[1:2] == fact[2:]:
            raise EventRefused(f"{format_fact(fact)} relates a thing to itself")

    def define(self, command: DefinePredicate) -> tuple[Predicate | None, Predicate]:
        """Add a predicate or reword one, and return it as it was before and after."""
        before = self.by_name.get(command.name)
        if before and command.kind not in (None, before.kind):
            raise EventRefused(f"{before.name!r} is a {before.kind}, and a predicate's kind cannot change")
        kind = before.kind if before else command.kind
        if kind is None or (kind == "place" and not before):
            raise EventRefused(f"the new predicate {command.name!r} needs a kind: hold, grip or state")
        if set(PLACEHOLDER.findall(command.instruction)) - {"thing", "target"}:
            raise EventRefused("the only placeholders of an instruction are {thing} and {target}")
        after = self.by_name[command.name] = Predicate(command.name, kind, command.instruction)
        self._defined.put((after.name,), after)
        return before, after
