import random
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from msgspec import inspect

from tests.schemas.test_avro import random_value, unchecked_classes
from tools.freeze_schemas import versions
from waylog.schemas.avro_types import NamedTypes
from waylog.schemas.codec import AvroSchema, codec
from waylog.schemas.events import Label, LabelsSeen, PoseMeasured
from waylog.schemas.handover import Handover
from waylog.schemas.ledger import Entry


def handed_over(value, kind):
    handover = Handover()
    handover.offer(record := codec.encode(value), value)
    return handover.take(record, kind)


def test_a_value_is_handed_over_as_decoding_gives_it():
    loose = LabelsSeen([Label("cup", 1, position=(1, -0.0, 3))], time=4)
    taken = handed_over(loose, LabelsSeen)
    assert repr(taken) == repr(codec.decode(codec.encode(loose), LabelsSeen)) != repr(loose)


@pytest.mark.slow
def test_a_random_entry_is_handed_over_only_as_it_decodes():
    schema, classes = AvroSchema(versions(Entry)[-1]), unchecked_classes(inspect.type_info(Entry), {})
    named, dice, valid = NamedTypes(schema.definition), random.Random(1), 0

    def as_record(name, fields):
        return classes[name](*(fields[field] for field in classes[name].__struct_encode_fields__))

    for _ in range(1000):
        entry, decoded = random_value(schema.definition, named, dice, as_record), None
        with suppress(msgspec.ValidationError):
            decoded, valid = codec.decode(codec.encode(entry), Entry), valid + 1
        assert repr(handed_over(entry, Entry)) == repr(decoded)
    assert valid > 10


@pytest.mark.parametrize("x", [1e300, True, np.float64(1)])
def test_a_doubtful_value_is_left_to_the_codec(x):
    assert handed_over(PoseMeasured(x, 2.0, time=3.0), PoseMeasured) is None


def test_the_oldest_values_make_room_and_each_is_taken_once():
    handover, poses = Handover(max_bytes=1000), [PoseMeasured(1.0, 2.0, time=float(n)) for n in range(9)]
    for _ in range(2):
        for pose in poses:
            handover.offer(codec.encode(pose), pose)
        taken = [handover.take(codec.encode(pose), PoseMeasured) for pose in poses * 2]
        assert taken == [None] * 6 + poses[6:] + [None] * 9
