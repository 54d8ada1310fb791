"""Work on a long history gives what a fold of all of it would, and reads only a part."""

from collections import Counter
from contextlib import closing
from itertools import count
from random import Random

import msgspec
import pytest

from benchmarks.generated import embed
from tests.map.scenery import look, thing
from waylog.projections.fold import Projection
from waylog.projections.map.sighting_table import SightingTable
from waylog.projections.map.stages import STAGE_SIGHTINGS
from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.tables import TableStore
from waylog.projections.views import ScopeView
from waylog.queries.review_queue import review_queue
from waylog.schemas.edits import ConfirmObject, CorrectTrajectory, DeclareSynonyms, MergeObjects, SplitObject
from waylog.schemas.events import Label, LabelsSeen, PoseMeasured
from waylog.schemas.ledger import Entry

FRAMES, SECONDS = 10 * STAGE_SIGHTINGS + 5, 10.0


def cup(y=0.0, text="cup", score=0.9):
    return Label(text, score=score, position=[2.0, y, 1.0], size=0.1)


class Desk:
    """A robot that stands before one cup, and now and then calls it a mug."""

    def __init__(self, frames=FRAMES, size=0.1, order=None, rocks=None):
        self._rocks, self._store, self._offsets, chance = rocks, TableStore(rocks), count(), Random(0)
        self.projection = Projection(self._store, "desk")
        self.graph, texts = self.projection.map.graph, ["cup", "mug", "book"]
        self.projection.vectors.add(dict(zip(texts, embed(texts), strict=True)))
        for number in order or range(frames):
            position = [chance.gauss(middle, 0.005) for middle in (2, 0, 1)]
            text = "mug" if number % 7 == 6 else "cup"
            self.see(number, Label(text, score=0.9, position=position, size=size), x=chance.gauss(0, 0.01))

    def fold(self, event):
        return self.projection.fold(Entry(event, None, 1e9), next(self._offsets))

    def restart(self):
        self._store.flush()
        self._store = TableStore(self._rocks)
        self.projection = Projection(self._store, "desk")
        self.graph = self.projection.map.graph

    def rewind(self, time):
        self.projection = self.projection.at(time)
        self.graph = self.projection.map.graph

    def see(self, number, *labels, x=0.0):
        self.fold(PoseMeasured(x, 0.0, time=number * SECONDS))
        self.fold(LabelsSeen(labels, time=number * SECONDS, id=str(number)))

    def look(self, number, *things):
        pose, labels = look(number * SECONDS, *things)
        self.fold(msgspec.convert(pose, PoseMeasured))
        self.fold(msgspec.convert(labels, LabelsSeen))

    def edit(self, kind, *numbers, **more):
        ids = (self.graph.node(number).state.id for number in numbers)
        self.fold(kind(*ids, time=self.projection.clocks.now, id=kind.__name__, **more))

    def shift(self, first, metres, frames=5):
        poses = self.projection.map.pose_join.trajectories.between(
            "robot", first * SECONDS, (first + frames - 1) * SECONDS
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
            assert (node.state.first_seen, node.earliest) == (whole.state.first_seen, whole.earliest)
            assert node.last_detection == whole.last_detection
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


@pytest.mark.parametrize("first", [10, 2 * STAGE_SIGHTINGS - 5, 150])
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


def test_corrections_give_one_hash_whether_or_not_they_share_a_batch(tmp_path):
    with closing(RocksStore.writer(tmp_path / "store", wait=0)) as rocks:
        whole, parted = Desk(5 * STAGE_SIGHTINGS), Desk(5 * STAGE_SIGHTINGS, rocks=rocks)
        for metres in (2.0, -2.0, 0.02):
            parted.restart()
            for desk in (whole, parted):
                desk.shift(2 * STAGE_SIGHTINGS - 5, metres)
            assert parted.projection.full_hash() == whole.projection.full_hash()


@pytest.mark.parametrize("frames", [1, STAGE_SIGHTINGS, STAGE_SIGHTINGS + 1, 200, FRAMES - 1])
def test_a_rewind_equals_a_fold_that_stops_there_and_reads_few(reads, frames):
    desk, then = Desk(), Desk(frames)
    reads.clear()
    desk.rewind((frames - 1) * SECONDS)
    past, expected = desk.graph.node(0), then.graph.node(0)
    assert reads["sightings"] < 2 * STAGE_SIGHTINGS
    assert past.with_state(confidence=expected.state.confidence).state == expected.state
    assert list(desk.graph.sightings(0)) == list(then.graph.sightings(0))
    assert list(desk.graph.nodes_with_label("mug")) == list(then.graph.nodes_with_label("mug"))


def test_a_rewind_counts_a_sighting_that_came_much_later():
    desk = Desk(order=[*range(20), *range(21, 150), 20])
    desk.rewind(50 * SECONDS)
    assert desk.graph.node(0).state.sightings == 51


def test_a_rewind_counts_late_sightings_that_a_merge_brought():
    desk = Desk(order=range(100, 112))
    desk.see(1, cup(y=1.0))
    desk.edit(MergeObjects, 1, 0)
    desk.rewind(50 * SECONDS)
    assert desk.graph.node(0).state.sightings == 1


def test_a_rewind_counts_late_sightings_that_a_split_took():
    desk = Desk(order=[99, *range(100, 112), 1])
    desk.edit(SplitObject, 0, sightings=tuple(stored.sighting.id for stored in desk.graph.sightings(0))[1:])
    desk.rewind(50 * SECONDS)
    assert desk.graph.node(1).state.sightings == 1


def test_a_view_of_the_past_has_no_later_stage():
    desk = Desk(100)
    desk.rewind(9 * SECONDS)
    assert ScopeView(desk.projection).map.node_at(desk.graph.node(0), 90 * SECONDS).state.sightings == 10


def test_a_duplicate_box_is_not_counted_when_a_stage_parts_it_from_its_original():
    desk = Desk(0)
    for number in range(STAGE_SIGHTINGS):
        desk.see(number, cup(), *[cup(y=1.0)] * (number > 0), cup(score=0.5))
        if number == 1:
            desk.edit(MergeObjects, 1, 0)
    desk.rewind(19 * SECONDS)
    assert desk.graph.node(0).state.sightings == 2 * 20 - 1


def test_a_correction_parts_two_objects_though_bare_labels_came_between_them():
    desk = Desk(5)
    for number in range(5, 30):
        desk.see(number, Label("cup") if number < 15 else cup())
    desk.shift(0, 2.0)
    assert [round(node.state.position[1]) for node in desk.graph.nodes()] == [2, 0]


def test_a_late_sighting_that_a_correction_takes_away_is_no_longer_the_first():
    desk = Desk(order=[*range(10, 50), 0, *range(50, 200)])
    assert "graph.separate" in desk.shift(0, 2.0, frames=1)
    desk.assert_follows_from_sightings()


@pytest.mark.parametrize("late", [False, True])
def test_an_object_that_a_correction_absorbs_leaves_its_range_and_its_times(late):
    desk = Desk(63)
    desk.see(70 if late else 63, cup(y=1.0), x=-3.0)
    desk.see(63 if late else 64, cup())
    for number in range(65, 200):
        if number != 70:
            desk.see(number, cup(y=number % 5 / 100))
    assert "graph.close" in desk.shift(70 if late else 63, -1.0, frames=1)
    desk.assert_follows_from_sightings()


def test_a_confirmed_label_overrules_the_detectors_in_the_object_that_absorbs_it():
    desk = Desk(order=[*range(50), *range(51, 100)])
    desk.fold(DeclareSynonyms(["cup", "book"], time=0))
    desk.see(50, cup(y=1.0, text="book"))
    desk.edit(ConfirmObject, 1)
    assert "graph.close" in desk.shift(50, -1.0, frames=1)
    assert {label for seen in desk.graph.observations(None, None) for label in seen.labels} == {"book"}
    assert not list(desk.graph.nodes_with_label("mug"))


def test_a_correction_does_not_revive_an_absence_that_a_late_sighting_refuted():
    desk = Desk(0)
    for number in (0, 1, 2, 3, 4, 6, 7, 8, 9, 5):
        desk.look(number, *[thing("cup", 2)] * (number not in (3, 4, 6)))
    assert not desk.graph.node(0).missing_intervals
    desk.shift(2, 0.01)
    assert not desk.graph.node(0).missing_intervals


def test_review_of_a_shelf_reads_a_few_sightings_of_each_book(reads):
    desk = Desk(0)
    books = [Label("book", position=[2, 0.04 * number, 1], size=0.03) for number in range(30)]
    for number in range(20):
        desk.see(number, *books)
    reads.clear()
    assert review_queue(ScopeView(desk.projection), 10) == []
    assert reads["sightings"] <= 10 * len(books)
