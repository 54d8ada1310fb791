"""An index of many blocks gives what a pass over every text would."""

from random import Random

import pytest

from waylog.models.embedding import MiniLM
from waylog.models.embedding_cache import CachingEmbedder
from waylog.projections.store.tables import TableStore
from waylog.projections.store.text_index import TextIndex, TimedText
from waylog.projections.store.vectors import VectorTable
from waylog.queries.text_match import TextMatch, match_texts
from waylog.queries.text_search import TextSearch
from waylog.schemas.settings import Settings

QUALITIES = ["red", "blue", "small", "wooden", "broken", "no"]
THINGS = ["chair", "chairs", "sofa", "couch", "trash can", "waste container", "bicycle", "door", "car"]
QUERIES = ["chair", "red sofa", "garbage bin", "bike by a door", "giraffe", "broken car near a blue chair"]


@pytest.fixture(scope="module")
def embed():
    return CachingEmbedder(MiniLM())


@pytest.mark.slow
@pytest.mark.parametrize("span", [(0, 1000), (100, 333)])
def test_a_lookup_equals_a_match_over_every_text(embed, monkeypatch, span):
    monkeypatch.setattr("waylog.projections.store.text_index.BLOCK_SIZE", 16)
    monkeypatch.setattr("waylog.queries.text_search.FIRST_SORT_SIZE", 4)
    random, store = Random(0), TableStore()

    def phrase():
        return f"{random.choice(QUALITIES)} {random.choice(THINGS)}"

    texts = [f"{phrase()} by a {phrase()}" if number % 4 else phrase() for number in range(403)]
    VectorTable(store, "lab").add(dict(zip(texts, embed(texts), strict=True)))
    index = TextIndex(store, "lab", "text", lambda number: TimedText(texts[number], number))
    for _ in texts:
        index.grow()

    within, hits = sorted(set(texts[span[0] : span[1] + 1])), 0
    for query in QUERIES:
        lookup = TextSearch(index, query, embed, Settings(), span)
        found = {each.text: TextMatch(True, each.cosine) for each in lookup.hits()}
        hits += len(found)
        found |= {each.text: TextMatch(False, each.cosine) for each in lookup.near_misses()}
        assert found == match_texts(query, within, embed(within), embed, Settings()), query
    assert hits > 50
