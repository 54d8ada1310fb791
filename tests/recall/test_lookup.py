"""An index of many blocks gives what a pass over every text would."""

from random import Random

import pytest

from waylog.models.embedding import MiniLM
from waylog.models.remembering import Remembering
from waylog.projections.store import Store
from waylog.projections.texts import TextIndex, Timed
from waylog.projections.vectors import Vectors
from waylog.recall.lookup import Lookup
from waylog.recall.matching import Match, match
from waylog.schemas.settings import Settings

QUALITIES = ["red", "blue", "small", "wooden", "broken", "no"]
THINGS = ["chair", "chairs", "sofa", "couch", "trash can", "waste container", "bicycle", "door", "car"]
QUERIES = ["chair", "red sofa", "garbage bin", "bike by a door", "giraffe", "broken car near a blue chair"]


@pytest.fixture(scope="module")
def embed():
    return Remembering(MiniLM())


@pytest.mark.parametrize("span", [(0, 1000), (100, 333)])
def test_a_lookup_equals_a_match_over_every_text(embed, monkeypatch, span):
    monkeypatch.setattr("waylog.projections.texts.BLOCK", 16)
    monkeypatch.setattr("waylog.recall.lookup.FIRST_SORTED", 4)
    random, store = Random(0), Store()

    def phrase():
        return f"{random.choice(QUALITIES)} {random.choice(THINGS)}"

    texts = [f"{phrase()} by a {phrase()}" if number % 4 else phrase() for number in range(403)]
    Vectors(store, "lab").add(dict(zip(texts, embed(texts), strict=True)))
    index = TextIndex(store, "lab", "text", lambda number: Timed(texts[number], number))
    for _ in texts:
        index.grow()

    within, hits = sorted(set(texts[span[0] : span[1] + 1])), 0
    for query in QUERIES:
        lookup = Lookup(index, query, embed, Settings(), span)
        found = {each.text: Match(True, each.cosine) for each in lookup.hits()}
        hits += len(found)
        found |= {each.text: Match(False, each.cosine) for each in lookup.near_misses()}
        assert found == match(query, within, embed(within), embed, Settings()), query
    assert hits > 50
