"""Writing a scope's inputs as a file that `ingest` reads."""

from collections.abc import Iterable
from contextlib import nullcontext
from gzip import GzipFile
from pathlib import Path

import msgspec

from waylog.connectors.exports.output_file import open_output
from waylog.errors import InvalidInputError
from waylog.schemas.fields import Count, Name, Value
from waylog.schemas.json_events import event_fields
from waylog.schemas.ledger import InputEvent

EXPORT_FIELD = "exported"


class ExportMetadata(Value, frozen=True, omit_defaults=True):
    """The extra field on each line of an export: the event's number, and the recording that it came from."""

    number: Count
    recording: Name | None = None


def write_recording(path: Path, events: Iterable[InputEvent]) -> int:
    """Write the events as JSON Lines, gzipped if the name ends in `.gz`, and return their count.

    The file is replaced only once the new one is whole.
    """
    if path.exists() and not path.is_file():
        raise InvalidInputError(f"Cannot write {path}: it is not a file.")
    count, is_gzip = 0, path.suffix.lower() == ".gz"
    with (
        open_output(path) as output,
        GzipFile(path.name, "wb", fileobj=output) if is_gzip else nullcontext(output) as file,
    ):
        for event in events:
            metadata = ExportMetadata(count, event.recording)
            file.write(msgspec.json.encode({**event_fields(event), EXPORT_FIELD: metadata}) + b"\n")
            count += 1
    return count
