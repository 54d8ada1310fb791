"""Writing a scope's inputs as a file that `ingest` reads."""

import gzip
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from waylog.errors import WaylogError
from waylog.schemas.fields import Count, Name, Value
from waylog.schemas.jsonform import event_fields
from waylog.schemas.ledger import Input

EXPORTED = "exported"


class Exported(Value, frozen=True, omit_defaults=True):
    """What a line of an export has beside its event."""

    number: Count
    recording: Name | None = None


def write_recording(path: Path, events: Iterable[Input]) -> int:
    """Returns how many events there were. The file is replaced only once the new one is whole."""
    if path.exists() and not path.is_file():
        raise WaylogError(f"Cannot write {path}: it is not a file.")
    count = 0
    try:
        with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
            draft = Path(folder, path.name)
            with (gzip.open if path.suffix.lower() == ".gz" else open)(draft, "wt", encoding="utf-8") as file:
                for event in events:
                    place = Exported(count, event.recording)
                    file.write(msgspec.json.encode({**event_fields(event), EXPORTED: place}).decode())
                    file.write("\n")
                    count += 1
            draft.replace(path.resolve())
    except OSError as error:
        raise WaylogError(f"Cannot write {path}: {error.strerror}.") from error
    return count
