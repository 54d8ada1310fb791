"""A short cut for a record that is read by the process that wrote it, as in an ingest.

The writer leaves the value here as MessagePack, which msgspec decodes several times as fast as Python decodes
Avro. That decoding converts and checks each field just as `Codec.decode` does, so the reader gets the same
value either way. A record is looked up by its bytes, so it does not matter which log it comes from.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

from msgspec import ValidationError, msgpack

from waylog.schemas.fields import Value

MAX_BYTES = 32 << 20
ITEM_BYTES = 200
"""What it takes to keep a value, beside the value."""


class Handover:
    """The values of the records that were written last, and that no reader has taken yet."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._packed: OrderedDict[bytes, bytes] = OrderedDict()
        self._room, self._lock = max_bytes, Lock()

    def offer(self, record: bytes, value: Value) -> None:
        """Keep the value that a record was encoded from. The oldest make room for it."""
        try:
            packed = msgpack.encode(value)
        except (OverflowError, TypeError):  # Avro takes more, such as a number of numpy's.
            return
        key = hashlib.sha256(record).digest()
        with self._lock:
            if key not in self._packed:
                self._packed[key] = packed
                self._room -= len(packed) + ITEM_BYTES
            while self._room < 0:
                self._room += len(self._packed.popitem(last=False)[1]) + ITEM_BYTES

    def take(self, record: bytes, record_type: Any) -> Any:
        """Return a record's value as this type, once. None means that the record must be decoded."""
        if not self._packed:
            return None
        key = hashlib.sha256(record).digest()
        with self._lock:
            if (packed := self._packed.pop(key, None)) is None:
                return None
            self._room += len(packed) + ITEM_BYTES
        try:
            return _decoder(record_type)(packed)
        except ValidationError:  # The codec says what is wrong with it, if anything is.
            return None


@cache
def _decoder(record_type: Any) -> Callable[[bytes], Any]:
    return msgpack.Decoder(record_type).decode


handover = Handover()
