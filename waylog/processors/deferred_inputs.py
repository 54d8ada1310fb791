"""Inputs that wait for their scope's embedder.

A refusal stands in the ledger for such an input, so that its source and every other scope go on. The input
stays on its topic, and enters the ledger once the model loads. The queue is a fold of the ledger.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from waylog.projections.store.tables import TableStore
from waylog.schemas.events import Event, InputRefused, refusal
from waylog.schemas.fields import Ref
from waylog.schemas.identity import short_hash


def placeholder(event: Event, input_ref: Ref, model: str, problem: str) -> InputRefused:
    """Return the refusal that stands in the ledger for an input that waits for its embedder."""
    reason = f"this {event.type} event waits, and is taken in once the embedder {model} works. {problem}"
    return replace(refusal(reason), id=_placeholder_id(input_ref), origin=event.origin)


def scopes_with_deferred_inputs(store: TableStore) -> list[str]:
    """Return the scopes that have inputs waiting for an embedder."""
    return store.table("", "scopes that wait", list[str]).get() or []


class DeferredInputs:
    """One scope's queue of the inputs that wait for its embedder, first in and first out."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._store, self._scope = store, scope
        self._span = store.table(scope, "waiting span", tuple[int, int])
        self._by_index = store.table(scope, "waiting inputs", Ref)
        self._index_of_input = store.table(scope, "waiting places", int)
        self._last_of_recording = store.table(scope, "waiting recordings", int)

    def __iter__(self) -> Iterator[Ref]:
        return (self._by_index[index,] for index in self._indexes)

    def __contains__(self, input_ref: Ref) -> bool:
        return self._index_of_input.get(input_ref.topic, input_ref.offset) is not None

    def has_part_of(self, recording: str | None) -> bool:
        """Return whether any input of this recording is in the queue."""
        last = self._last_of_recording.get(recording) if recording else None
        return last is not None and last in self._indexes

    def fold(self, event: Event, input_ref: Ref) -> None:
        """Fold a ledger entry: a placeholder joins the queue, and the first input's own entry leaves it."""
        first, end = self._span.get() or (0, 0)
        if isinstance(event, InputRefused) and event.id == _placeholder_id(input_ref):
            self._by_index.put((end,), input_ref)
            self._index_of_input.put((input_ref.topic, input_ref.offset), end)
            if event.recording:
                self._last_of_recording.put((event.recording,), end)
            self._set_span(first, end + 1)
        elif first < end and self._by_index[first,] == input_ref:
            self._by_index.put((first,), None)
            self._index_of_input.put((input_ref.topic, input_ref.offset), None)
            self._set_span(first + 1, end)

    @property
    def _indexes(self) -> range:
        """The indexes of the inputs that are in the queue."""
        return range(*self._span.get() or (0, 0))

    def _set_span(self, first: int, end: int) -> None:
        """Store the queue's range of indexes, and update the list of the scopes whose inputs wait."""
        self._span.put((), (first, end))
        others = [scope for scope in scopes_with_deferred_inputs(self._store) if scope != self._scope]
        scopes = [*others, self._scope] if first < end else others
        self._store.table("", "scopes that wait", list[str]).put((), scopes)


def _placeholder_id(input_ref: Ref) -> str:
    """Return the id that marks a refusal as the placeholder of this input."""
    return short_hash("waits", input_ref)
