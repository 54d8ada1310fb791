"""Writing a scope's inputs as a file that `ingest` reads."""

import gzip
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

import msgspec

from waylog.errors import WaylogError
from waylog.schemas.fields import Count, Name, Value
from waylog.schemas.json_events import event_fields
from waylog.schemas.ledger import InputEvent
from waylog.topics.atomic_file import write_atomically

EXPORT_FIELD = "exported"


class ExportMetadata(Value, frozen=True, omit_defaults=True):
    """What a line of an export has beside its event."""

    number: Count
    recording: Name | None = None


def write_recording(path: Path, events: Iterable[InputEvent]) -> int:
    """Returns how many events there were. The file is replaced only once the new one is whole."""
    if path.exists() and not path.is_file():
        raise WaylogError(f"Cannot write {path}: it is not a file.")
    count, is_packed = 0, path.suffix.lower() == ".gz"
    try:
        with (
            write_atomically(path.resolve()) as draft,
            gzip.GzipFile(path.name, "wb", fileobj=draft.file)
            if is_packed
            else nullcontext(draft.file) as file,
        ):
            for event in events:
                place = ExportMetadata(count, event.recording)
                file.write(msgspec.json.encode({**event_fields(event), EXPORT_FIELD: place}) + b"\n")
                count += 1
    except OSError as error:
        raise WaylogError(f"Cannot write {path}: {error.strerror}.") from error
    return count
