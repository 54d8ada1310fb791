"""Inputs that wait for their scope's embedder.

A refusal takes such an input's place in the ledger, so that its source and every other scope go on.
The input stays on its topic, and enters the ledger once the model loads. The queue is a fold of the ledger.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from waylog.projections.store.tables import TableStore
from waylog.schemas.events import Event, InputRefused, refusal
from waylog.schemas.fields import Ref
from waylog.schemas.identity import short_hash


def placeholder(event: Event, input: Ref, model: str, problem: str) -> InputRefused:
    """Return the refusal that stands in the ledger for an input that waits."""
    reason = f"this {event.type} event waits, and is taken in once the embedder {model} works. {problem}"
    return replace(refusal(reason), id=_placeholder_id(input), origin=event.origin)


def scopes_with_deferred_inputs(store: TableStore) -> list[str]:
    return store.table("", "scopes that wait", list[str]).get() or []


class DeferredInputs:
    """One scope's queue, first in and first out."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._store, self._scope = store, scope
        self._span = store.table(scope, "waiting span", tuple[int, int])
        self._by_place = store.table(scope, "waiting inputs", Ref)
        self._place_of_input = store.table(scope, "waiting places", int)
        self._last_of_recording = store.table(scope, "waiting recordings", int)

    def __iter__(self) -> Iterator[Ref]:
        return (self._by_place[place,] for place in self._places)

    def __contains__(self, input: Ref) -> bool:
        return self._place_of_input.get(input.topic, input.offset) is not None

    def has_part_of(self, recording: str | None) -> bool:
        last = self._last_of_recording.get(recording) if recording else None
        return last is not None and last in self._places

    def note(self, event: Event, input: Ref) -> None:
        """Fold a ledger entry: a placeholder joins the queue, and the first input's own entry leaves it."""
        first, end = self._span.get() or (0, 0)
        if isinstance(event, InputRefused) and event.id == _placeholder_id(input):
            self._by_place.put((end,), input)
            self._place_of_input.put((input.topic, input.offset), end)
            if event.recording:
                self._last_of_recording.put((event.recording,), end)
            self._set_span(first, end + 1)
        elif first < end and self._by_place[first,] == input:
            self._by_place.put((first,), None)
            self._place_of_input.put((input.topic, input.offset), None)
            self._set_span(first + 1, end)

    @property
    def _places(self) -> range:
        return range(*self._span.get() or (0, 0))

    def _set_span(self, first: int, end: int) -> None:
        self._span.put((), (first, end))
        others = [scope for scope in scopes_with_deferred_inputs(self._store) if scope != self._scope]
        scopes = [*others, self._scope] if first < end else others
        self._store.table("", "scopes that wait", list[str]).put((), scopes)


def _placeholder_id(input: Ref) -> str:
    return short_hash("waits", input)
