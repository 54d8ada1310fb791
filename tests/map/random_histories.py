"""Folding a seeded history of events in memory, with no log and no model."""

import random

import msgspec

from waylog.projections.fold import Projection
from waylog.projections.outputs import RULES_VERSION
from waylog.projections.store.tables import TableStore
from waylog.projections.views import ScopeView
from waylog.schemas.edits import EditOfObjects
from waylog.schemas.events import TextEvent
from waylog.schemas.ledger import Entry, InputEvent

KINDS = "cup", "lamp", "book", "mug"
VECTORS = {kind: bytes(127 * (kind == other) for other in KINDS) for kind in KINDS}


def fold_history(history, seed, *, with_basis=False):
    """Fold what `history(chance, graph)` yields. `with_basis` gives edits the basis that `Memory` would."""
    projection = Projection(TableStore(), "scope")
    for offset, fields in enumerate(history(random.Random(seed), projection.map.graph)):
        event = msgspec.convert({"id": str(offset), **fields}, InputEvent)
        if with_basis and isinstance(event, EditOfObjects):
            event = msgspec.structs.replace(event, basis=ScopeView(projection).map.edit_basis(event.ids))
        if isinstance(event, TextEvent):
            event = msgspec.structs.replace(event, vectors=VECTORS)
        projection.fold(Entry(event, None, 10_000.0, RULES_VERSION), offset)
    return projection
