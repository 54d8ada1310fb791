"""Sightings on either side of a time: they are the right ones, and a picture reads only those near it."""

import math

import pytest

from tests.appearance.scenes import Thing, shots
from tests.support import labels, pose
from waylog.api.picture_views import PictureViews
from waylog.api.viewer import ViewerBackend
from waylog.projections.map import stages
from waylog.projections.map.sighting_table import SightingTable
from waylog.projections.views import counted
from waylog.queries.sighting_ranges import sightings_since, sightings_until

pytestmark = pytest.mark.slow

BOOK = Thing("blue", "box", -0.8, "book")


def seen(times, **more):
    label = {"text": "book", "score": 0.95, "box": [120, 52, 136, 68], "size": 0.3, "position": BOOK.position}
    return [event for time in times for event in (pose(time, **more), labels(time, label, **more))]


@pytest.mark.parametrize("late", [(), (7,), (3, 4, 5, 6, 7, 25)], ids=len)
def test_they_are_those_that_a_reading_of_all_would_give(memory, monkeypatch, late):
    monkeypatch.setattr(stages, "STAGE_SIGHTINGS", 4)
    memory.append(*seen(range(10, 42, 2)))
    memory.append(*seen(late, robot="other"))
    memory.append(*seen(range(42, 62, 2)))
    [book] = memory.objects()
    assert book.sightings == 26 + len(late)
    for reader in (memory, memory.at(31)):
        with reader._handle.view() as view:
            node = view.map.named(book.id)
            every = list(view.map.sightings(node.number))
            for time in (*range(64), math.inf):
                earlier = [stored for stored in every[::-1] if stored.sighting.time <= time]
                later = [stored for stored in counted(every) if stored.sighting.time >= time]
                assert list(sightings_until(view.map, node, time)) == earlier
                assert list(sightings_since(view.map, node, time)) == later


def test_a_thumbnail_and_the_frames_of_a_change_read_few_of_a_long_history(memory, monkeypatch):
    monkeypatch.setattr("waylog.api.pictures.RECENT_SIGHTINGS", 10)
    memory.append(*seen(range(200)), *shots(range(1000, 1010, 2)))
    memory.append(*shots(range(2000, 2010, 2), BOOK))
    memory.append(*seen(range(2010, 2210)), *shots([3000], BOOK))
    [book], views, read = memory.objects(), PictureViews(ViewerBackend(memory)), set()

    def noting(method):
        return lambda *given: (read.add(stored.number) or stored for stored in method(*given))

    for name in ("oldest_first", "newest_first", "before"):
        monkeypatch.setattr(SightingTable, name, noting(getattr(SightingTable, name)))

    for at in (None, "2008"):
        assert views.thumbnail(book.id, at)
    returned, missing = views.changes("500", None, None, slice(2), all=False)["changes"]
    assert (missing["before"]["time"], returned["after"]["time"]) == (199, 2000)
    assert len(read) < 100  # Of 406.
