"""The sequencer against inputs as any producer might write them."""

from contextlib import closing
from functools import partial

import pytest
from confluent_kafka import Producer

from tests.conftest import MODEL
from tests.support import eventually
from waylog.processors.follower import read_entry
from waylog.processors.runner import ProcessorRunner
from waylog.processors.sequencer import Sequencer
from waylog.schemas.codec import codec
from waylog.schemas.events import Label, LabelsSeen, Origin, PoseMeasured
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord


class Rig:
    def __init__(self, place):
        self.place, self.log, self.now, self.embedded = place, place.log(), 0.0, []
        self._start()

    def send(self, *events):
        self.log.append([e if isinstance(e, OutgoingRecord) else OutgoingRecord.of("s", e) for e in events])

    def ledger(self, count, after_reading=0):
        """The ledger's events, once there are so many and the sequencer has read so many inputs."""

        def ready():
            self.read += self.loop.step()
            return self.read >= after_reading and len(self._events()) >= count

        eventually(ready)
        return self._events()

    def restart(self):
        self.loop.close()
        self._start()

    def _events(self):
        return [read_entry(record).event for record in self.log.read_scope(Topic.LEDGER, "s")]

    def _embed(self, texts):
        self.embedded += texts
        return MODEL(texts)

    def _start(self):
        make = partial(Sequencer, embedders=lambda model: self._embed, clock=lambda: self.now)
        loop = ProcessorRunner(self.log, self.place.home, Sequencer, make, batch_size=100)
        self.loop, self.read = self.place.stack.enter_context(closing(loop)), 0


@pytest.fixture
def rig(place):
    return Rig(place)


def pose(time, number=None, recording=None, **more):
    origin = None if number is None else Origin("source", number, recording=recording)
    return PoseMeasured(**{"x": 0.0, "y": 0.0, **more}, time=time, origin=origin)


def seen(time, *texts, number=None):
    return LabelsSeen(tuple(map(Label, texts)), time=time, origin=number and Origin("source", number))


def test_numbered_events_enter_in_their_order_across_topics(rig):
    rig.send(pose(2, 2), seen(3, "cup", number=3), seen(1, "cup", number=1), pose(0, 0))
    assert [event.time for event in rig.ledger(4)] == [0, 1, 2, 3]


def test_a_held_event_survives_a_restart_and_those_that_passed_it_do_not_repeat(rig):
    rig.send(pose(1, 1, "file"), pose(50), OutgoingRecord(Topic.POSES, "s", b"junk"))
    assert len(rig.ledger(2)) == 2
    rig.restart()
    rig.send(pose(0, 0, "file"))
    assert [(e.type, e.time) for e in rig.ledger(4)] == [
        ("pose", 50),
        ("refused", 0),
        ("pose", 0),
        ("pose", 1),
    ]


def test_a_live_gap_times_out_on_the_record_and_the_late_event_is_kept(rig):
    rig.send(pose(0, 0), pose(3, 3))
    assert len(rig.ledger(1, after_reading=2)) == 1
    rig.now += 5
    _, gap, _ = rig.ledger(3)
    assert "numbers 1 to 2" in gap.reason
    rig.send(pose(1, 1), pose(4, 4))
    assert [event.time for event in rig.ledger(5)[2:]] == [3, 1, 4]


@pytest.mark.kafka
def test_a_gap_does_not_time_out_while_an_open_transaction_hides_the_missing_event(new_place):
    rig = Rig(new_place("kafka"))
    dead = Producer(
        {"bootstrap.servers": rig.place.kafka, "transactional.id": "dead", "transaction.timeout.ms": 6000}
    )
    dead.init_transactions()
    dead.begin_transaction()
    dead.produce(f"{rig.place.prefix}.poses", b"never committed", b"s", rig.log.partition_of("s"))
    dead.flush()
    rig.log.send([OutgoingRecord.of("s", pose(0, 0)), OutgoingRecord.of("s", seen(1, "cup", number=1))])
    rig.ledger(0, after_reading=1)
    rig.now += 60
    assert [event.type for event in rig.ledger(2)] == ["pose", "labels"]


def test_a_recordings_gap_never_times_out(rig):
    rig.send(pose(1, 1, "file"))
    rig.ledger(0, after_reading=1)
    rig.now += 1e6
    rig.send(pose(9))
    rig.ledger(1)
    rig.send(pose(0, 0, "file"))
    assert [event.time for event in rig.ledger(3)] == [9, 0, 1]


def test_a_repeat_is_dropped_and_a_reused_id_is_refused(rig):
    rig.send(pose(1, id="p"), pose(1, id="p"), pose(1, id="p", x=9.0), pose(2), pose(2), pose(3))
    first, refused, *rest = rig.ledger(4)
    assert [event.time for event in (first, *rest)] == [1, 2, 3]
    assert "'p' already belongs" in refused.reason


def test_each_text_is_embedded_and_stored_once_even_after_the_store_is_lost(rig):
    rig.send(seen(1, "cup", "cup"), seen(2, "cup", "sofa"))
    rig.ledger(2)
    rig.loop.close()
    Sequencer.folder(rig.place.home, rig.log, rig.log.partition_of("s")).rename(rig.place.home / "lost")
    rig.restart()
    rig.send(seen(3, "sofa", "lamp"))
    assert [list(event.vectors) for event in rig.ledger(3)] == [["cup"], ["sofa"], ["lamp"]]
    assert rig.embedded == ["cup", "sofa", "lamp"]


def test_bad_records_are_refused_and_use_up_their_numbers(rig):
    rig.send(
        OutgoingRecord(Topic.POSES, "s", b"{}"),
        OutgoingRecord(Topic.POSES, "s", b"\xc3\x01" + b"\x07" * 20),
        OutgoingRecord(Topic.POSES, "s", codec.encode(seen(1, "cup"))),
        OutgoingRecord(Topic.POSES, "s", b"x" * (MAX_RECORD_BYTES + 1)),
        pose(0, 0, "file", x=float("nan")),
        pose(1, 1, "file"),
    )
    *refused, kept = rig.ledger(6)
    for event, cause in zip(
        refused, ["not Avro", "unknown schema", "$.type", "over the limit", "$.x"], strict=True
    ):
        assert cause in event.reason
    assert kept.time == 1
