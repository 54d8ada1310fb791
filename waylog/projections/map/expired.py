"""What the sightings that retention has dropped add to an object that is worked out again."""

import math
from typing import TYPE_CHECKING

from msgspec.structs import replace

from waylog.projections.map.existence import VOTE_WINDOW, ranked_votes
from waylog.projections.map.sightings import ExpiredSightings

if TYPE_CHECKING:
    from waylog.projections.map.nodes import ObjectNode


def with_expired(node: "ObjectNode", expired: ExpiredSightings | None) -> "ObjectNode":
    """Return a node with the count, the evidence and the votes of expired sightings. They move nothing."""
    if expired is None or not expired.count:
        return node
    state, old = node.state, node.existence
    existence = replace(
        old,
        support=old.support + expired.support,
        sightings=old.sightings + expired.count,
        misses=old.misses + expired.misses,
    )
    labels = state.labels
    if total := math.fsum(expired.votes.values()):  # `sum` rounds otherwise from Python 3.12 on.
        weight = max(total / existence.support, min(expired.count / VOTE_WINDOW, 0.9))
        shares = {label: share * (1 - weight) for label, share in labels.items()}
        for label, vote in expired.votes.items():
            shares[label] = shares.get(label, 0.0) + weight * vote / total
        labels = ranked_votes(shares)
    count, score = state.sightings + expired.count, max(state.score, expired.score)
    return replace(
        node, state=replace(state, sightings=count, score=score, labels=labels), existence=existence
    )
