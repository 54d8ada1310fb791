"""Work on a long history gives what a fold of all of it would, and reads only a part."""

from collections import Counter
from itertools import count
from random import Random

import msgspec
import pytest

from benchmarks.generated import embed
from waylog.projections.fold import Projection
from waylog.projections.map.sighting_table import SightingTable
from waylog.projections.map.stages import STAGE_SIGHTINGS
from waylog.projections.rewind import rewind
from waylog.projections.store.tables import TableStore
from waylog.projections.views import ScopeView
from waylog.queries.review_queue import review_queue
from waylog.schemas.edits import CorrectTrajectory
from waylog.schemas.events import Label, LabelsSeen, PoseMeasured
from waylog.schemas.ledger import Entry

FRAMES, SECONDS = 10 * STAGE_SIGHTINGS + 5, 10.0


class Desk:
    """A robot that stands before one cup, and now and then calls it a mug."""

    def __init__(self, frames=FRAMES, size=0.1, order=None):
        self.projection, self._offsets, chance = Projection(TableStore(), "desk"), count(), Random(0)
        self.graph, texts = self.projection.map.graph, ["cup", "mug", "book"]
        self.projection.vectors.add(dict(zip(texts, embed(texts), strict=True)))
        for number in order or range(frames):
            position = [chance.gauss(middle, 0.005) for middle in (2, 0, 1)]
            text = "mug" if number % 7 == 6 else "cup"
            self.see(number, Label(text, score=0.9, position=position, size=size), x=chance.gauss(0, 0.01))

    def fold(self, event):
        return self.projection.fold(Entry(event, None, 1e9), next(self._offsets))

    def see(self, number, *labels, x=0.0):
        self.fold(PoseMeasured(x, 0.0, time=number * SECONDS))
        self.fold(LabelsSeen(labels, time=number * SECONDS, id=str(number)))

    def shift(self, first, metres):
        poses = self.projection.map.pose_join.trajectories.between(
            "robot", first * SECONDS, (first + 4) * SECONDS
        )
        moved = [{"time": pose.time, "x": pose.position[0], "y": pose.position[1] + metres} for pose in poses]
        outputs = self.fold(
            msgspec.convert({"type": "correction", "time": 0, "poses": moved}, CorrectTrajectory)
        )
        return {output.rule for output in outputs}

    def assert_follows_from_sightings(self):
        for node in self.graph.nodes():
            whole = node.recomputed_from(list(self.graph.sightings(node.number)), self.projection.settings)
            assert (node.state.sightings, node.state.label) == (whole.state.sightings, whole.state.label)
            assert node.state.position == pytest.approx(whole.state.position, abs=1e-8)
            assert node.estimate.extent == pytest.approx(whole.estimate.extent, abs=1e-7)
            assert node.state.labels == pytest.approx(whole.state.labels, abs=1e-3)
            assert node.state.confidence == pytest.approx(whole.state.confidence, abs=2e-3)


@pytest.fixture
def reads(monkeypatch):
    """Counts the sightings that are read."""
    counter = Counter()

    def counting(method):
        def read(*arguments):
            for stored in method(*arguments):
                counter["sightings"] += 1
                yield stored

        return read

    for name in ("oldest_first", "newest_first"):
        monkeypatch.setattr(SightingTable, name, counting(getattr(SightingTable, name)))
    return counter


@pytest.mark.parametrize("size", [0.1, None])
@pytest.mark.parametrize("first", [0, 30, 150, FRAMES - 5])
def test_a_correction_equals_a_fold_of_all_sightings_and_reads_few(reads, first, size):
    desk = Desk(size=size)
    reads.clear()
    assert desk.shift(first, 0.04) == {"graph.correct"}
    assert reads["sightings"] < FRAMES / 1.5
    desk.assert_follows_from_sightings()
    desk.shift(first + 100 if first < 200 else 100, -0.03)  # It goes on from the stages that the first left.
    desk.assert_follows_from_sightings()


@pytest.mark.parametrize("first", [10, 150])
def test_sightings_that_a_correction_takes_away_and_brings_back_are_counted(first):
    desk = Desk()
    before = desk.graph.node(0)
    assert "graph.separate" in desk.shift(first, 2.0)
    assert [node.state.sightings for node in desk.graph.nodes()] == [FRAMES - 5, 5]
    desk.assert_follows_from_sightings()
    assert "graph.close" in desk.shift(first, -2.0)
    desk.assert_follows_from_sightings()
    [after] = desk.graph.nodes()
    assert after.state.position == pytest.approx(before.state.position, abs=1e-6)


@pytest.mark.parametrize("frames", [1, STAGE_SIGHTINGS, STAGE_SIGHTINGS + 1, 200, FRAMES - 1])
def test_a_rewind_equals_a_fold_that_stops_there_and_reads_few(reads, frames):
    desk, then = Desk(), Desk(frames)
    reads.clear()
    rewind(desk.projection, (frames - 1) * SECONDS)
    assert reads["sightings"] < 2 * STAGE_SIGHTINGS
    past, expected = desk.graph.node(0), then.graph.node(0)
    assert past.with_state(confidence=expected.state.confidence).state == expected.state
    assert list(desk.graph.sightings(0)) == list(then.graph.sightings(0))
    assert list(desk.graph.nodes_with_label("mug")) == list(then.graph.nodes_with_label("mug"))


def test_a_rewind_counts_a_sighting_that_came_much_later():
    desk = Desk(order=[*range(20), *range(21, 150), 20])
    rewind(desk.projection, 50 * SECONDS)
    assert desk.graph.node(0).state.sightings == 51


def test_review_of_a_shelf_reads_a_few_sightings_of_each_book(reads):
    desk = Desk(0)
    books = [Label("book", position=[2, 0.04 * number, 1], size=0.03) for number in range(30)]
    for number in range(20):
        desk.see(number, *books)
    reads.clear()
    assert review_queue(ScopeView(desk.projection), 10) == []
    assert reads["sightings"] <= 10 * len(books)
