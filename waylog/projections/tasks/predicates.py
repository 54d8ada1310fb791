"""The one table of predicates. A predicate's kind decides how its facts conflict and what follows from them.

hold   An entity has one hold. It is wherever its holder is, or at the holder if that is a place.
grip   A hold from which no place follows. Naming the gripper is optional.
place  An entity has one place.
state  True or false by itself, of one entity or two. It may have an opposite.
"""

import re
from difflib import get_close_matches

from msgspec.structs import replace

from waylog.projections.outputs import EventRefused
from waylog.projections.store.tables import TableStore
from waylog.schemas.task_events import FOUND, DefinePredicate, Fact, PredicateKind, format_fact
from waylog.schemas.task_records import Predicate

AT = "at"
BUILT_IN_PREDICATES = [
    Predicate("inside", "hold", "Put the {thing} in the {target}.", "Take the {thing} out of the {target}."),
    Predicate("on", "hold", "Put the {thing} on the {target}.", "Take the {thing} off the {target}."),
    Predicate(
        "covered_by", "hold", "Cover the {thing} with the {target}.", "Take the {target} off the {thing}."
    ),
    Predicate("held", "grip", "Pick up the {thing}.", "Put down the {thing}."),
    Predicate(AT, "place", "Move the {thing} to the {target}.", "Move the {thing} away from the {target}."),
    Predicate(FOUND, "state", "Look for the {thing}.", "Put the {thing} out of sight."),
    Predicate("open", "state", "Open the {thing}.", opposite="closed"),
    Predicate("closed", "state", "Close the {thing}.", opposite="open"),
]
REPLACEABLE = ("open", "closed")
"""The built-in predicates that a scope may define as another kind, as long as it has not used them."""
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class PredicateTable:
    """The predicates of one scope: the built-in ones, and those that users have defined or reworded."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._defined = store.table(scope, "predicates", Predicate)
        self.by_name = {predicate.name: predicate for predicate in BUILT_IN_PREDICATES}
        for predicate in self.defined:
            self._list(predicate)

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

    def opposite(self, fact: Fact) -> Fact | None:
        """Return the fact that is true exactly when this one is false, if its predicate has an opposite."""
        name = self.by_name[fact[0]].opposite
        return (name, *fact[1:]) if name else None

    def wording(self, fact: Fact, target: str | None = None) -> str:
        """Return the instruction that would make a fact true. `target` replaces the name of its target."""
        template = self.by_name[fact[0]].instruction
        if self.kind(fact) == "grip" and len(fact) == 3 and "{target}" not in template:
            template += " Use the {target} gripper."
        return _fill(template, fact[1], target or fact[-1])

    def undo_wording(self, fact: Fact) -> str:
        """Return the instruction that would make a fact false."""
        if template := self.by_name[fact[0]].undo:
            return _fill(template, fact[1], fact[-1])
        if opposite := self.opposite(fact):
            return self.wording(opposite)
        words = " the ".join([fact[0].replace("_", " "), *fact[2:]])
        return f"Make sure that the {fact[1]} is not {words}."

    def check(self, fact: Fact) -> None:
        """Refuse a fact that has an unknown predicate, lacks an entity, or relates an entity to itself."""
        if fact[0] not in self.by_name:
            similar = get_close_matches(fact[0], self.by_name, 1)
            hint = f"; did you mean {similar[0]!r}?" if similar else ""
            raise EventRefused(f"unknown predicate {fact[0]!r}, not one of {', '.join(self.by_name)}{hint}")
        if self.kind(fact) in ("hold", "place") and len(fact) < 3:
            raise EventRefused(f"{format_fact(fact)} needs a second entity")
        if len(fact) > 2 and fact[0] in REPLACEABLE and self._defined.get(fact[0]) is None:
            raise EventRefused(f"{format_fact(fact)} has a second entity, and {fact[0]!r} takes only one")
        if fact[1:2] == fact[2:]:
            raise EventRefused(f"{format_fact(fact)} relates a thing to itself")

    def define(self, command: DefinePredicate, *, is_used: bool) -> list[tuple[Predicate | None, Predicate]]:
        """Add a predicate or reword one, and return each predicate that this changes, before and after."""
        before = self.by_name.get(command.name)
        kind = command.kind or (before.kind if before else None)
        known = before if before and before.kind == kind else None
        if before and not known and (before.name not in REPLACEABLE or is_used):
            raise EventRefused(f"{before.name!r} is a {before.kind}, and a predicate's kind cannot change")
        if kind is None or (kind == "place" and not known):
            raise EventRefused(f"the new predicate {command.name!r} needs a kind: hold, grip or state")
        if set(PLACEHOLDER.findall(f"{command.instruction} {command.undo}")) - {"thing", "target"}:
            raise EventRefused("the only placeholders of an instruction are {thing} and {target}")
        undo, opposite = (known.undo, known.opposite) if known else (None, None)
        after = Predicate(command.name, kind, command.instruction, command.undo or undo, opposite)
        changed = [after]
        if command.opposite not in (None, opposite):
            changed = self._pair(after, command.opposite or "", is_used)
        elif before and before.opposite and not known:
            changed.append(replace(self.by_name[before.opposite], opposite=None))
        changes = [(self.by_name.get(predicate.name), predicate) for predicate in changed]
        for predicate in changed:
            self._list(predicate)
            self._defined.put((predicate.name,), predicate)
        return changes

    def _list(self, predicate: Predicate) -> None:
        """Put a defined predicate in the table. A scope's own `open` or `closed` follows those built in."""
        if predicate.name in REPLACEABLE:
            del self.by_name[predicate.name]
        self.by_name[predicate.name] = predicate

    def _pair(self, predicate: Predicate, name: str, is_used: bool) -> list[Predicate]:
        """Return a predicate and the one of this name as each other's opposites, or refuse to pair them."""
        other = self.by_name.get(name)
        if other is None or name == predicate.name:
            raise EventRefused(f"the opposite {name!r} must be another predicate, which is defined first")
        for side in (predicate, other):
            if side.kind != "state":
                raise EventRefused(f"{side.name!r} is a {side.kind}, and only a state has an opposite")
            if side.opposite:
                raise EventRefused(f"{side.name!r} already has the opposite {side.opposite!r}")
        if is_used:  # Its facts and goals might contradict those of the other.
            raise EventRefused(f"{predicate.name!r} is in use, so it cannot be given an opposite")
        return [replace(predicate, opposite=name), replace(other, opposite=predicate.name)]


def _fill(template: str, thing: str, target: str) -> str:
    """Return an instruction's template with its placeholders filled in."""
    names = {"thing": thing, "target": target}
    return PLACEHOLDER.sub(lambda found: names[found[1]], template)
