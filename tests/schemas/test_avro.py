"""Waylog's own Avro writer and reader, held to fastavro on seeded random records of every schema."""

import io
import math
import random
import struct

import fastavro
import msgspec
import pytest
from msgspec import inspect

from tools.freeze_schemas import record_types, versions
from waylog.schemas.avro_types import NamedTypes, kind_of
from waylog.schemas.codec import HEADER_LENGTH, SCHEMAS, AvroSchema, UndecodableRecord, codec
from waylog.schemas.events import Label, LabelsSeen, Origin, PoseMeasured
from waylog.schemas.records import ObjectChanged, ObjectState

PRIMITIVES = {
    "null": [None],
    "boolean": [False, True],
    "long": [0, 1, -1, 63, 64, -64, -65, 8191, 8192, 2**31, 2**53, 2**63 - 1, -(2**63)],
    "double": [0.0, -0.0, 1.5, -1e300, 5e-324, math.inf, 1 / 3, 7],
    "string": ["", "cup", "x" * 63, "x" * 64, "é" * 40, "杯\0🙂", "long " * 2000],
    "bytes": [b"", b"\0", bytes(range(64)), bytes(9000)],
}
POSITIONS = {
    "ObjectState": ["position"],
    "Sighting": ["position", "relative"],
    "Ray": ["origin", "direction"],
}
LENGTHS = [0, 1, 1, 2, 3]


def random_value(schema, named, dice, make_record):
    def inner(part):
        return random_value(part, named, dice, make_record)

    match kind_of(schema := named.resolve(schema)):
        case "record":
            fields = {one["name"]: inner(one["type"]) for one in schema["fields"]}
            for name in POSITIONS.get(schema["name"], ()):
                fields[name] = [inner("double") for _ in range(3)]
            return make_record(schema["name"], fields)
        case "union":
            return inner(dice.choice(schema))
        case "enum":
            return dice.choice(schema["symbols"])
        case "array":
            lengths = [*LENGTHS, 7, 8, 64] if schema["items"] == "double" else LENGTHS
            return [inner(schema["items"]) for _ in range(dice.choice(lengths))]
        case "map":
            return {inner("string"): inner(schema["values"]) for _ in range(dice.choice(LENGTHS))}
        case primitive:
            return dice.choice(PRIMITIVES[primitive])


def unchecked_classes(info, found):
    """A twin of each record's class that has no `__post_init__`, so that it takes any values."""
    if isinstance(info, inspect.StructType):
        if (name := info.cls.__name__) not in found:
            fields = {field.name: field.encode_name for field in info.fields}
            found[name] = msgspec.defstruct(
                name, fields, rename=fields, tag=info.tag, tag_field=info.tag_field
            )
            for field in info.fields:
                unchecked_classes(field.type, found)
    else:
        for part in (*getattr(info, "types", ()), *getattr(info, "item_types", ())):
            unchecked_classes(part, found)
        for name in ("item_type", "value_type"):
            if hasattr(info, name):
                unchecked_classes(getattr(info, name), found)
    return found


def by_fastavro(parsed, fields):
    fastavro.schemaless_writer(buffer := io.BytesIO(), parsed, fields)
    return buffer.getvalue()


def as_fields(name, fields):
    return fields


@pytest.mark.parametrize("kind", record_types(), ids=lambda kind: kind.__name__)
def test_a_record_is_written_as_fastavro_writes_it(kind):
    schema, classes = AvroSchema(versions(kind)[-1]), unchecked_classes(inspect.type_info(kind), {})
    parsed, named = fastavro.parse_schema(schema.definition), NamedTypes(schema.definition)

    def as_record(name, fields):
        return classes[name](*(fields[field] for field in classes[name].__struct_encode_fields__))

    for seed in range(150 if kind.__name__ in ("Entry", "ObjectChanged") else 15):
        record = random_value(schema.definition, named, random.Random(seed), as_record)
        fields = random_value(schema.definition, named, random.Random(seed), as_fields)
        assert codec.encode(record) == schema.header + by_fastavro(parsed, fields), seed


@pytest.mark.slow
def test_every_version_is_read_as_fastavro_reads_it_even_when_damaged():
    dice = random.Random(1)
    for schema in map(AvroSchema, sorted(SCHEMAS.glob("*.avsc"))):
        parsed, named = fastavro.parse_schema(schema.definition), NamedTypes(schema.definition)
        for _ in range(60 if schema.name == "Entry" else 6):
            whole = by_fastavro(parsed, random_value(schema.definition, named, dice, as_fields))
            at = dice.randrange(len(whole))
            with pytest.raises(UndecodableRecord):
                codec.fields(schema.header + whole[:at])
            for body in (whole, whole[:at] + dice.randbytes(1) + whole[at + 1 :]):
                try:
                    fields = codec.fields(schema.header + body)
                except UndecodableRecord:
                    assert body != whole
                else:
                    assert repr(fields) == repr(fastavro.schemaless_reader(io.BytesIO(body), parsed))


def test_an_array_may_come_in_blocks_that_give_their_size():
    seen = LabelsSeen((Label("cup", position=[1.0, 2.0, 3.0]),), time=1.0)
    whole = codec.encode(seen)
    at = whole.index(b"cup", HEADER_LENGTH) + len(b"cup\x00\x02")
    numbers, rest = whole[at + 1 : at + 25], whole[at + 25 :]
    for blocks in (b"\x02" + numbers[:8] + b"\x04" + numbers[8:], b"\x05\x30" + numbers):
        assert codec.decode(whole[:at] + blocks + rest, LabelsSeen) == seen


def test_a_state_that_comes_again_is_written_as_an_equal_one_is():
    def state(count):
        return ObjectState("a", "cup", 1.0, (1.0, 2.0, 3.0), "measured", 0.0, count, 1.0, 2.0)

    def encoded(before, after):
        return codec.encode(
            ObjectChanged(before, after, None, offset=1, causes=(1,), rule="", rules_version=1)
        )

    previous = None
    for count in range(100):
        current = state(count)
        assert encoded(previous, current) == encoded(previous and state(count - 1), state(count))
        previous = current


@pytest.mark.parametrize(
    "fields",
    [{"robot": None}, {"robot": "\ud800"}, {"time": None}, {"id": 5}, {"origin": Origin("s", 2**63)}],
    ids=ascii,
)
def test_a_value_that_avro_cannot_hold_is_not_written(fields):
    with pytest.raises((OverflowError, TypeError, ValueError, struct.error)):
        codec.encode(PoseMeasured(1.0, 2.0, **{"time": 3.0, **fields}))
