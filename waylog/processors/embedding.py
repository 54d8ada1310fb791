"""The sequencer's part in vectors: each scope's embedder, and each text's vector once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from waylog.errors import WaylogError
from waylog.models.embedding import DEFAULT, Embedders
from waylog.projections.store import Store, Table
from waylog.projections.vectors import Vectors, text_key
from waylog.schemas.events import ChooseEmbedder, Event, InputRefused, Worded, refusal
from waylog.schemas.fields import DIMENSIONS, MAX_DIMENSIONS
from waylog.schemas.ledger import Entry

W = TypeVar("W", bound=Worded)

UNEMBEDDED = b""


def note(store: Store, scope: str, event: Event) -> None:
    if isinstance(event, ChooseEmbedder):
        Vectors(store, scope).choose(event)
    for text in event.vectors if isinstance(event, Worded) else ():
        _known(store, scope).put((text_key(text),), True)


def vetted(
    store: Store, scope: str, event: ChooseEmbedder, embedders: Embedders
) -> ChooseEmbedder | InputRefused:
    """With its dimensions. A model that cannot be loaded is refused now, before it holds up any text."""
    chosen = Vectors(store, scope).embedder
    model, dimensions = (chosen.model, chosen.dimensions) if chosen else (DEFAULT, DIMENSIONS)
    try:
        if event.model != model:
            if next(_known(store, scope).scan(), None):
                raise WaylogError(
                    f"the scope's texts are embedded by {model}; replay it into a new scope to change that"
                )
            dimensions = event.dimensions or len(embedders(event.model)(["probe"])[0])
        if dimensions and dimensions > MAX_DIMENSIONS:
            raise WaylogError(f"{event.model} has {dimensions} dimensions, and the limit is {MAX_DIMENSIONS}")
    except WaylogError as error:
        return replace(refusal(str(error)), id=event.id, origin=event.origin)
    return replace(event, dimensions=dimensions)


def with_new_texts(store: Store, scope: str, event: W) -> W:
    """With a vector, or a place for one, for each text that is new to the scope, and for no other."""
    known, chosen = _known(store, scope), Vectors(store, scope).embedder
    length = chosen.dimensions if chosen else DIMENSIONS
    given = {text: vector for text, vector in event.vectors.items() if len(vector) == length}
    new = (text for text in event.texts if not known.get(text_key(text)))
    return replace(event, vectors={text: given.get(text, UNEMBEDDED) for text in new})


def model_of(store: Store, scope: str) -> str:
    return chosen.model if (chosen := Vectors(store, scope).embedder) else DEFAULT


def embedded(entries: Sequence[tuple[str, Entry, str]], embedders: Embedders) -> Iterator[tuple[str, Entry]]:
    """Each is a scope, an entry and its scope's model. A batch's texts are embedded together."""
    wanted: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for _, entry, model in entries:
        for text, vector in entry.event.vectors.items() if isinstance(entry.event, Worded) else ():
            if vector == UNEMBEDDED:
                wanted[model][text] = None
    try:
        made = {
            model: dict(zip(texts, embedders(model)(list(texts)), strict=True))
            for model, texts in wanted.items()
        }
    except WaylogError as error:
        raise WaylogError(f"{error} Until then, text already on the log holds up all later input.") from error
    for scope, entry, model in entries:
        if isinstance(event := entry.event, Worded) and event.vectors:
            vectors = {text: vector or made[model][text] for text, vector in event.vectors.items()}
            entry = replace(entry, event=replace(event, vectors=vectors))
        yield scope, entry


def _known(store: Store, scope: str) -> Table[bool]:
    return store.table(scope, "known texts", bool)
