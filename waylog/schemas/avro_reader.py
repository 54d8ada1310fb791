"""Decoding of Avro's binary encoding, by functions that are put together once for each schema.

They give what fastavro gives, dicts and lists, in a fraction of its time. Anyone may have written the bytes.
"""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from waylog.schemas.avro_types import NamedTypes, Schema, kind_of, optional_type

Reader = Callable[[bytes, int], tuple[Any, int]]
"""A function from bytes and a position in them, to the value that is there and the position after it."""

MALFORMED = (IndexError, ValueError, struct.error)
"""What a reader raises for bytes that are cut short, or are not of its type."""
MAX_SHORT_ARRAY = 7

_unpack_double = struct.Struct("<d").unpack_from
_SHORT_ARRAYS = {
    2 * count: (struct.Struct(f"<{count}d").unpack_from, 8 * count + 1)
    for count in range(1, MAX_SHORT_ARRAY + 1)
}
"""By the byte that gives a count of doubles: their unpacker, and the distance to the byte after them."""


def reader_for(schema: Schema, named: NamedTypes) -> Reader:
    """Return the reader of a type, which may refer to the `named` ones."""
    match kind_of(schema := named.resolve(schema)):
        case "record":
            return _record(schema["fields"], named)
        case "union":
            return _union(schema, named)
        case "enum":
            return _enum(schema["symbols"])
        case "array":
            return _doubles if schema["items"] == "double" else _array(reader_for(schema["items"], named))
        case "map":
            return _map(reader_for(schema["values"], named))
        case primitive:
            return _PRIMITIVES[primitive]


def _long(data: bytes, at: int) -> tuple[int, int]:
    """Read an integer in zig-zag coding, seven bits to a byte."""
    byte = data[at]
    number, shift = byte & 0x7F, 0
    while byte > 0x7F:
        at, shift = at + 1, shift + 7
        byte = data[at]
        number |= (byte & 0x7F) << shift
        if shift == 63 and byte > 1:
            raise ValueError("an integer has more than 64 bits")
    return (number >> 1) ^ -(number & 1), at + 1


def _index(data: bytes, at: int) -> tuple[int, int]:
    """Read a length or an index, which cannot be negative."""
    number, at = _long(data, at)
    if number < 0:
        raise ValueError("a length or an index is negative")
    return number, at


def _bytes(data: bytes, at: int) -> tuple[bytes, int]:
    length, at = _index(data, at)
    if (end := at + length) > len(data):
        raise ValueError("the bytes are cut short")
    return data[at:end], end


def _string(data: bytes, at: int) -> tuple[str, int]:
    byte = data[at]
    if not byte & 0x81 and (end := at + 1 + (byte >> 1)) <= len(data):  # The length is in one byte.
        return data[at + 1 : end].decode(), end
    encoded, end = _bytes(data, at)
    return encoded.decode(), end


def _double(data: bytes, at: int) -> tuple[float, int]:
    return _unpack_double(data, at)[0], at + 8


def _array(read: Reader) -> Reader:
    def read_array(data: bytes, at: int) -> tuple[list[Any], int]:
        items: list[Any] = []
        while True:
            count, at = _long(data, at)
            if not count:
                return items, at
            if count < 0:  # Such a block gives its size in bytes too.
                count, at = -count, _long(data, at)[1]
            for _ in range(count):  # An item takes at least a byte, so a false count soon fails.
                item, at = read(data, at)
                items.append(item)

    return read_array


_any_doubles = _array(_double)


def _doubles(data: bytes, at: int) -> tuple[list[float], int]:
    """Read an array of doubles, in one step if it is a single short block."""
    if short := _SHORT_ARRAYS.get(data[at]):
        unpack, size = short
        if not data[at + size]:
            return [*unpack(data, at + 1)], at + size + 1
    return _any_doubles(data, at)


def _map(read: Reader) -> Reader:
    def read_pair(data: bytes, at: int) -> tuple[tuple[str, Any], int]:
        key, at = _string(data, at)
        value, at = read(data, at)
        return (key, value), at

    read_pairs = _array(read_pair)

    def read_map(data: bytes, at: int) -> tuple[dict[str, Any], int]:
        pairs, at = read_pairs(data, at)
        return dict(pairs), at

    return read_map


def _enum(symbols: Sequence[str]) -> Reader:
    def read_enum(data: bytes, at: int) -> tuple[str, int]:
        index, at = _index(data, at)
        return symbols[index], at

    return read_enum


def _union(branches: Sequence[Schema], named: NamedTypes) -> Reader:
    """Return the reader of a union. A branch's own reader is made when the branch first comes."""
    branch_reader = cache(lambda index: reader_for(branches[index], named))

    def read_union(data: bytes, at: int) -> tuple[Any, int]:
        index, at = _index(data, at)
        return branch_reader(index)(data, at)

    return read_union


def _record(fields: Sequence[Schema], named: NamedTypes) -> Reader:
    """Return the reader of a record. Most fields are optional, so it reads their branches itself."""
    steps: list[tuple[str, Reader | None, Reader]] = []
    for field in fields:
        inner = optional_type(field["type"]) if kind_of(field["type"]) == "union" else None
        steps.append((field["name"], inner and reader_for(inner, named), reader_for(field["type"], named)))
    blank = dict.fromkeys(name for name, _, _ in steps)

    def read_record(data: bytes, at: int) -> tuple[dict[str, Any], int]:
        values: dict[str, Any] = blank.copy()
        for name, read_present, read in steps:
            if read_present is None:
                values[name], at = read(data, at)
            elif not (branch := data[at]):
                at += 1
            elif branch != 2:
                values[name], at = read(data, at)
            elif read_present is _double:
                (values[name],) = _unpack_double(data, at + 1)
                at += 9
            else:
                values[name], at = read_present(data, at + 1)
        return values, at

    return read_record


_PRIMITIVES: dict[str, Reader] = {
    "null": lambda data, at: (None, at),
    "boolean": lambda data, at: (data[at] != 0, at + 1),
    "long": _long,
    "double": _double,
    "bytes": _bytes,
    "string": _string,
}
