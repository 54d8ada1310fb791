"""Objects by the ids that people type, which may be cut short."""

from contextlib import suppress

from waylog.errors import InvalidInputError
from waylog.projections.views import MapView, UnknownName

MIN_PREFIX_LENGTH = 4
MAX_NAMED_CANDIDATES = 10


def full_id(graph: MapView, text: str) -> str:
    """Return the id of the one object that a prefix fits. Any other text is returned as it is.

    Raises `InvalidInputError` if it fits several. A merged object counts only if no other fits.
    """
    with suppress(UnknownName):
        graph.named(text)
        return text
    if len(text) < MIN_PREFIX_LENGTH:
        return text
    states = [node.state for node in graph.with_id_prefix(text)]
    states = [state for state in states if state.status != "merged"] or states
    if len(states) > 1:
        named = ", ".join(f"{state.id} {state.label!r:.60}" for state in states[:MAX_NAMED_CANDIDATES])
        more = " and others" * (len(states) > MAX_NAMED_CANDIDATES)
        raise InvalidInputError(
            f"The id {text!r} is ambiguous. It begins those of {len(states)} objects: {named}{more}."
        )
    return states[0].id if states else text
