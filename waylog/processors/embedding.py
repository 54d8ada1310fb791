"""The sequencer's work on vectors: it keeps each scope's choice of embedder, and embeds each text once."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from waylog.errors import UnavailableError, WaylogError
from waylog.models.embedding import DEFAULT_EMBEDDER, EmbedderLookup
from waylog.projections.store.tables import Table, TableStore
from waylog.projections.store.vectors import VectorTable, text_key
from waylog.schemas.events import ChooseEmbedder, Event, InputRefused, TextEvent, refusal
from waylog.schemas.fields import DEFAULT_DIMENSIONS, MAX_DIMENSIONS
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import Entry

T = TypeVar("T", bound=TextEvent)

UNEMBEDDED = b""
"""Stands for a vector that the model has yet to make."""
PROBE_TEXT = "probe"
RETRY_SECONDS = 60.0
DEFAULT_CHOICE = ChooseEmbedder(DEFAULT_EMBEDDER, DEFAULT_DIMENSIONS, time=0.0)

logger = logging.getLogger(__name__)


class EmbedderProbes:
    """A check of whether embedding models work, which embeds one word with each.

    A failure is remembered for `RETRY_SECONDS`. The default model is taken on trust: its size is known, and
    it is downloaded again if it is missing.
    """

    def __init__(self, embedders: EmbedderLookup, clock: Callable[[], float]) -> None:
        self._embedders, self._clock = embedders, clock
        self.dimensions = {DEFAULT_EMBEDDER: DEFAULT_DIMENSIONS}
        """Of each model that has loaded."""
        self._failures: dict[str, tuple[float, str]] = {}

    def problem(self, choice: ChooseEmbedder, *, afresh: bool = False) -> str | None:
        """Return why the chosen model cannot embed a text now, or None if it can.

        With `afresh`, a model that failed a moment ago is tried again.
        """
        model = choice.model
        if model not in self.dimensions:
            if not afresh and (failure := self._failures.get(model)) and self._clock() < failure[0]:
                return failure[1]
            try:
                self.dimensions[model] = len(self._embedders(model)([PROBE_TEXT])[0])
            except Exception as error:  # A model that loads may still fail, in any way, to embed.
                cause = str(error) if isinstance(error, WaylogError) else f"{model} fails: {error!r}"
                self._failures[model] = self._clock() + RETRY_SECONDS, cause
                logger.warning("An embedder cannot be used. %s", cause)
                return cause
        if (actual := self.dimensions[model]) > MAX_DIMENSIONS:
            return f"{model} has {actual} dimensions, and the limit is {MAX_DIMENSIONS}"
        if choice.dimensions not in (None, actual):
            return f"{model} has {actual} dimensions, not {choice.dimensions}"
        return None


def fold_embedder_state(store: TableStore, scope: str, event: Event) -> None:
    """Fold a ledger event into what is known of the scope's embedder and texts."""
    if isinstance(event, ChooseEmbedder):
        earlier = _earlier_choices(store, scope)
        earlier.put((), [*(earlier.get() or ()), current_choice(store, scope)])
        VectorTable(store, scope).choose(event)
    for text, vector in event.vectors.items() if isinstance(event, TextEvent) else ():
        _known_texts(store, scope).put((text_key(text),), True)
        # An old ledger may have a choice whose size nobody checked. The vectors are what counts.
        if vector and len(vector) != (choice := current_choice(store, scope)).dimensions:
            VectorTable(store, scope).choose(replace(choice, dimensions=len(vector)))


def validate_choice(
    store: TableStore, scope: str, event: ChooseEmbedder, probes: EmbedderProbes
) -> ChooseEmbedder | InputRefused:
    """Return the embedder choice with its vector size filled in, or a refusal if it cannot be used.

    A recording that gives the size may bring its vectors, and then needs no model. So its choice is not
    probed here: `fallback_events` does that at the first text without a vector, or at the recording's end.
    """
    current, problem = current_choice(store, scope), None
    if _has_texts(store, scope):
        dimensions = current.dimensions
        if event.model != current.model:
            problem = (
                f"the scope's texts are embedded by {current.model}; "
                "replay it into a new scope to change that"
            )
        elif event.dimensions not in (None, dimensions):
            problem = f"{event.model} has {dimensions} dimensions, not {event.dimensions}"
    elif event.recording and event.dimensions and event.model != DEFAULT_EMBEDDER:
        dimensions = event.dimensions
    else:
        problem, dimensions = probes.problem(event, afresh=True), probes.dimensions.get(event.model)
    if problem:
        return replace(refusal(problem), id=event.id, origin=event.origin)
    return replace(event, dimensions=dimensions)


def fallback_events(
    store: TableStore, scope: str, probes: EmbedderProbes, ending_recording: str | None = None
) -> list[InputRefused | ChooseEmbedder]:
    """Return the events that take a scope back to an earlier embedder, if its choice does not work.

    There are none once the choice has embedded a text. With `ending_recording`, only the choices of that
    recording are in question.
    """

    def problem(choice: ChooseEmbedder) -> str | None:
        """Return why a choice does not work, or None if it works or is not in question."""
        is_in_question = choice.model != DEFAULT_EMBEDDER and ending_recording in (None, choice.recording)
        return probes.problem(choice) if is_in_question else None

    current = current_choice(store, scope)
    if not (cause := current.model != DEFAULT_EMBEDDER and not _has_texts(store, scope) and problem(current)):
        return []
    earlier = reversed(_earlier_choices(store, scope).get() or ())
    fallback = next((choice for choice in earlier if not problem(choice)), DEFAULT_CHOICE)
    reason = f"the embedder {current.model} is refused, and the scope goes back to {fallback.model}. {cause}"
    id = short_hash("fallback", current.key)
    origin = replace(current.origin, number=None) if current.origin else None
    return [
        replace(refusal(reason), id=id, origin=origin),
        ChooseEmbedder(fallback.model, fallback.dimensions, time=current.time, id=id),
    ]


def with_new_texts(store: TableStore, scope: str, event: T) -> T:
    """Return the event with a vector, or `UNEMBEDDED`, for just the texts that are new to the scope."""
    known, length = _known_texts(store, scope), current_choice(store, scope).dimensions
    given = {text: vector for text, vector in event.vectors.items() if len(vector) == length}
    new = (text for text in dict.fromkeys(event.texts) if not known.get(text_key(text)))
    return replace(event, vectors={text: given.get(text, UNEMBEDDED) for text in new})


def needs_model(event: Event) -> bool:
    """Return whether the event has a text that is yet to be embedded."""
    return isinstance(event, TextEvent) and UNEMBEDDED in event.vectors.values()


def current_choice(store: TableStore, scope: str) -> ChooseEmbedder:
    """Return the scope's choice of embedder, or the default if it has made none."""
    return VectorTable(store, scope).embedder or DEFAULT_CHOICE


def embed_entries(
    entries: Sequence[tuple[str, Entry, str]], embedders: EmbedderLookup
) -> Iterator[tuple[str, Entry]]:
    """Yield each scope and entry with its missing vectors filled in, in one call for each model.

    Each item of `entries` is a scope, an entry, and the name of that scope's model.
    """
    texts_by_model: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for _, entry, model in entries:
        for text, vector in entry.event.vectors.items() if isinstance(entry.event, TextEvent) else ():
            if vector == UNEMBEDDED:
                texts_by_model[model][text] = None
    try:
        embedded = {
            model: dict(zip(texts, embedders(model)(list(texts)), strict=True))
            for model, texts in texts_by_model.items()
        }
    except WaylogError as error:
        raise UnavailableError(
            f"{error} Until then, text already on the log holds up all later input."
        ) from error
    for scope, entry, model in entries:
        if isinstance(event := entry.event, TextEvent) and event.vectors:
            vectors = {text: vector or embedded[model][text] for text, vector in event.vectors.items()}
            entry = replace(entry, event=replace(event, vectors=vectors))
        yield scope, entry


def _has_texts(store: TableStore, scope: str) -> bool:
    """Return whether the scope's ledger has any embedded text, after which its embedder is fixed."""
    return next(_known_texts(store, scope).scan(), False)


def _earlier_choices(store: TableStore, scope: str) -> Table[list[ChooseEmbedder]]:
    """Return the table of the scope's earlier choices of embedder, oldest first."""
    return store.table(scope, "earlier embedders", list[ChooseEmbedder])


def _known_texts(store: TableStore, scope: str) -> Table[bool]:
    """Return the table of the texts whose vectors are in the scope's ledger already."""
    return store.table(scope, "known texts", bool)
