"""The Avro codec, which turns records into bytes and back.

It uses Avro's single-object encoding: two marker bytes, the fingerprint of the writer's schema, then the
datum.

`avro/` keeps every schema that Waylog has written with, as NAME.VERSION.avsc. A record is read with the
schema that wrote it, and fields added since take their defaults.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec
from fastavro.schema import fingerprint, to_parsing_canonical_form

from waylog.errors import InvalidInputError
from waylog.schemas import object_change_writer
from waylog.schemas.avro_reader import MALFORMED, Reader, reader_for
from waylog.schemas.avro_types import NamedTypes, Schema
from waylog.schemas.avro_writer import Writer, writer_for
from waylog.schemas.fields import Value

SCHEMAS = Path(__file__).with_name("avro")
MARKER = b"\xc3\x01"
HEADER_LENGTH = 10

V = TypeVar("V", bound=Value)


class UndecodableRecord(InvalidInputError):
    """The error for bytes that are not a whole record of a known Avro schema."""


class AvroSchema:
    """One version of a record type's Avro schema, from a file NAME.VERSION.avsc that is read when needed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.name, version = path.stem.split(".")
        self.version = int(version)

    @cached_property
    def definition(self) -> Schema:
        """The schema in its JSON form."""
        return json.loads(self._path.read_bytes())

    @cached_property
    def header(self) -> bytes:
        """The marker and the fingerprint, with which each record of this schema starts."""
        return MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(self.definition), "CRC-64-AVRO"))

    @cached_property
    def write(self) -> Writer:
        """The function that encodes a record, without its header."""
        if (self.name, self.version) == object_change_writer.SCHEMA:
            return object_change_writer.write_object_change
        return writer_for(self.definition, NamedTypes(self.definition))

    @cached_property
    def read(self) -> Reader:
        """The function that decodes a record's fields."""
        return reader_for(self.definition, NamedTypes(self.definition))


class Codec:
    """An Avro encoder and decoder that writes with each type's newest schema, and reads any version."""

    def __init__(self, folder: Path = SCHEMAS) -> None:
        schemas = sorted(map(AvroSchema, folder.glob("*.avsc")), key=lambda schema: schema.version)
        self._newest = {schema.name: schema for schema in schemas}
        self._schemas = schemas[::-1]
        self._by_header: dict[bytes, AvroSchema] = {}

    def encode(self, value: Value) -> bytes:
        """Return a record's Avro bytes, header included."""
        schema = self._newest[type(value).__name__]
        return schema.header + schema.write(value)

    def fields(self, data: bytes, likely_type: object = None) -> dict[str, Any]:
        """Decode a record into a dict of its fields as they were written, without checking their limits.

        The schemas of `likely_type` are tried first, which saves reading the others.
        """
        header = data[:HEADER_LENGTH]
        if not header.startswith(MARKER):
            raise UndecodableRecord("not Avro in single-object encoding, which starts with the bytes C3 01")
        if (schema := self._by_header.get(header) or self._find(header, likely_type)) is None:
            raise UndecodableRecord(f"unknown schema {header[2:].hex()}; if a newer Waylog wrote it, upgrade")
        try:
            fields: dict[str, Any] = schema.read(data, HEADER_LENGTH)[0]
        except MALFORMED as error:
            raise UndecodableRecord(f"not a whole {schema.name} record") from error
        return fields

    def has_type(self, data: bytes, record_type: type[Value]) -> bool:
        """Return whether the bytes are a record of this type, judging by the header alone."""
        header = data[:HEADER_LENGTH]
        schema = self._by_header.get(header) or self._find(header, record_type)
        return schema is not None and schema.name == record_type.__name__

    def decode(self, data: bytes, record_type: type[V]) -> V:
        """Decode a record into the given type, and check its fields against their limits."""
        return msgspec.convert(self.fields(data, record_type), record_type)

    def _find(self, header: bytes, likely_type: Any) -> AvroSchema | None:
        """Return the schema with this header. Fingerprints are slow, so the likely ones are made first."""
        likely = {getattr(kind, "__name__", None) for kind in get_args(likely_type) or [likely_type]}
        for schema in sorted(
            self._schemas, key=lambda schema: (schema.name not in likely, self._newest[schema.name] != schema)
        ):
            if schema.header == header:
                self._by_header[header] = schema
                return schema
        return None


codec = Codec()
