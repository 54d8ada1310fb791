"""What each past edit was about, as the scope's mutations tell it.

An edit that `Memory` makes names the sightings that the person saw. One from a file, from another program
or from format 1 names only an object. The mutations say which sightings that object had at the time, and
whether the edit was accepted. An upgrade, a replay and an export need both, to carry the edit over.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from waylog.projections.views import CARRY_RULE, SEPARATE_RULE
from waylog.schemas.codec import codec
from waylog.schemas.edits import EditBasis, EditedObject, EditOfObjects, SplitObject, basis_limit
from waylog.schemas.records import ObjectState
from waylog.schemas.settings import Settings
from waylog.topics.catalogue import Topic
from waylog.topics.log import ReadableLog

MAX_READ_THROUGH = 5000

E = TypeVar("E", bound=EditOfObjects)
RecordFields = dict[str, Any]
"""A mutation, or an object's state in one, as it was written."""


class EditHistory:
    """A reader of one scope's mutations that works out which sightings each past edit was about.

    It reads them once, and only as far as the edit that it is given. So give it the edits in ledger order.
    For an edit that has its basis, it reads only that edit's own.
    """

    def __init__(self, log: ReadableLog, scope: str) -> None:
        self._log, self._scope, self._next_offset = log, scope, 0
        self._partition = log.partition_of(scope)
        self._splits: dict[int, tuple[str, ...]] = {}
        """By the ledger offset of each split, the ids of the sightings that leave."""
        self._states: dict[str, RecordFields] = {}
        self._sightings: dict[str, list[str]] = {}
        self._originals: dict[str, str] = {}
        """By the id of each duplicate sighting, the id of the one that it duplicates."""
        self._last_sighting: str | None = None
        self._settings = Settings().grouping()
        self._first_of_pair: RecordFields | None = None
        """The first of the two mutations that a merge or a split makes."""

    def with_basis(self, edit: E, offset: int, *, unless_rules: int | None = None) -> E:
        """Return the edit with its basis, if it was applied under rules of any version but `unless_rules`."""
        self._splits[offset] = edit.sightings if isinstance(edit, SplitObject) else ()
        is_sought = bool(edit.basis) and self._is_far_from_end()
        edit_mutations = list(self._seek(offset)) if is_sought else []
        for mutation in () if is_sought else self._read_through(offset):
            if mutation["offset"] == offset:
                edit_mutations.append(mutation)
            else:
                self._apply(mutation)
        applied = [mutation for mutation in edit_mutations if mutation["rule"] != CARRY_RULE]
        if applied and applied[0]["rules_version"] != unless_rules:
            edit = replace(edit, basis=replace(edit.basis or self._basis(edit, applied), was_applied=True))
        for mutation in () if is_sought else edit_mutations:
            self._apply(mutation)
        return edit

    def _is_far_from_end(self) -> bool:
        """Return whether so many mutations are unread that it is quicker to seek those of one edit."""
        return self._log.end(Topic.MUTATIONS, self._partition) - self._next_offset > MAX_READ_THROUGH

    def _seek(self, offset: int) -> Iterator[RecordFields]:
        """Yield the mutations that one ledger record caused, which are found by bisection."""

        def mutations(start: int) -> Iterator[RecordFields]:
            return (
                codec.fields(record.value)
                for record in self._log.read(Topic.MUTATIONS, self._partition, start)
            )

        def has_reached(start: int) -> bool:
            return bool(next(mutations(start), {"offset": offset})["offset"] >= offset)

        first = bisect_left(range(self._log.end(Topic.MUTATIONS, self._partition)), True, key=has_reached)
        return takewhile(lambda mutation: mutation["offset"] == offset, mutations(first))

    def _read_through(self, offset: int) -> Iterator[RecordFields]:
        """Yield the unread mutations that came from ledger records up to and including `offset`."""
        for record in self._log.read_scope(Topic.MUTATIONS, self._scope, self._next_offset):
            if (mutation := codec.fields(record.value))["offset"] > offset:
                return
            self._next_offset = record.offset + 1
            yield mutation

    def _basis(self, edit: EditOfObjects, applied: list[RecordFields]) -> EditBasis:
        """Reconstruct what the person saw when making an edit, from the mutations that it caused."""
        states = [mutation["before"] or mutation["after"] for mutation in applied]
        if applied[0]["type"] == "binding":
            bound = (applied[0]["after"] or applied[0]["before"])["object"]
            states = [self._states[bound]] if bound in self._states else []
        objects = []
        for state in states[: max(1, len(edit.ids))]:
            ids = self._sightings.get(state["id"], [])
            # Loop closure and upgrades regroup sightings without saying which, and then the count is off.
            known = ids[-basis_limit(len(edit.ids)) :] if self._count(ids) == state["sightings"] else []
            objects.append(EditedObject(msgspec.convert(state, ObjectState), known))
        return EditBasis(objects, self._last_sighting, dict(self._settings))

    def _count(self, ids: list[str]) -> int:
        """Return how many of one object's sightings count: all but the duplicates of any of them."""
        held = set(ids)
        return sum(self._originals.get(id) not in held for id in ids)

    def _apply(self, mutation: RecordFields) -> None:
        """Update the known objects, their sightings and the settings by one mutation."""
        split_off = self._splits.get(mutation["offset"], ())
        before, after = mutation["before"], mutation["after"]
        if mutation["type"] == "settings":
            self._settings |= {name: after[name] for name in after.keys() & self._settings}
        if mutation["type"] != "object":
            return
        self._states[after["id"]] = after
        if before is None:
            self._sightings[after["id"]] = []
        if sighting := mutation["sighting"]:
            self._last_sighting = sighting["id"]
            self._sightings.setdefault(after["id"], []).append(sighting["id"])
            if original := sighting.get("duplicate_of"):
                self._originals[sighting["id"]] = original
        elif before is None or _sighting_count(before) != _sighting_count(after):
            if self._first_of_pair and self._first_of_pair["offset"] == mutation["offset"]:
                self._regroup(self._first_of_pair["after"], after, mutation["rule"], split_off)
                self._first_of_pair = None
            else:
                self._first_of_pair = mutation

    def _regroup(
        self, first: RecordFields, second: RecordFields, rule: str, split_off: tuple[str, ...]
    ) -> None:
        """Move sighting ids between two objects, as a merge or a split did.

        A merged object keeps its list, which an undo takes back out.
        """
        first_ids, second_ids = (self._sightings.setdefault(state["id"], []) for state in (first, second))
        if first["status"] == "merged":
            second_ids += first_ids
        elif second["status"] == "merged":
            first_ids += second_ids
        elif rule in (CARRY_RULE, SEPARATE_RULE):
            # The mutation does not say which sightings left, and a list must hold none of another object's.
            first_ids.clear()
        else:
            leaving = set(second_ids or split_off)
            leaving.update([id for id in first_ids if split_off and self._originals.get(id) in leaving])
            second_ids[:] = [id for id in first_ids if id in leaving]
            first_ids[:] = [id for id in first_ids if id not in leaving]


def _sighting_count(state: RecordFields) -> int:
    """Return how many sightings an object holds."""
    return 0 if state["status"] == "merged" else int(state["sightings"])
