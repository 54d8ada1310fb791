"""Reading a recording from a file, and writing one."""

import json
import logging
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from waylog.connectors import embodiedlgr
from waylog.connectors.jsonfile import Item, open_text, read_items, read_whole
from waylog.errors import WaylogError
from waylog.schemas.events import InputRefused, Origin, refusal
from waylog.schemas.fields import Count, Name, Value
from waylog.schemas.jsonform import TYPES, event_fields, parse_event, unread_fields
from waylog.schemas.ledger import Input

EXPORTED = "exported"

logger = logging.getLogger(__name__)


class Exported(Value, frozen=True, omit_defaults=True):
    """What a line of an export has beside its event."""

    number: Count
    recording: Name | None = None


def read_recording(path: Path) -> list[Input]:
    """The file's events in order, with a refusal in place of each record that cannot be one."""
    reader = _Reader(path.name.encode(errors="replace").decode())
    events = [event for item in read_items(path) for event in reader.events(item)]
    if events and not reader.recognised:
        raise WaylogError(
            f"{path} is in no format that Waylog knows, so nothing was ingested. Give JSON Lines of events, "
            "each with a `type` and a `time`, or an EmbodiedLGR caption file, saved as UTF-8. "
            f"Its first record is not one: {getattr(events[0], 'reason', '')}"
        )
    if not events:
        logger.warning("%s is empty.", path)
    if reader.unread:
        logger.warning("%s: ignored unknown fields: %.200s", path.name, ", ".join(sorted(reader.unread)))
    return sorted(events, key=_order)


def read_task(path: Path) -> dict[str, Any]:
    """The one object in a file, on one line or many."""
    text = read_whole(path)
    try:
        task = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise WaylogError(
            f"{path} must hold one JSON object, a `task` event, and nothing else: {error}"
        ) from None
    if not isinstance(task, dict):
        raise WaylogError(f"{path} must hold one JSON object, a `task` event.")
    return task


def write_recording(path: Path, events: Iterable[Input]) -> int:
    """Returns how many events there were. The file is replaced only once the new one is whole."""
    if path.exists() and not path.is_file():
        raise WaylogError(f"Cannot write {path}: it is not a file.")
    count = 0
    try:
        with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
            draft = Path(folder, path.name)
            with open_text(draft, "wt", encoding="utf-8") as file:
                for event in events:
                    place = Exported(count, event.recording)
                    file.write(msgspec.json.encode({**event_fields(event), EXPORTED: place}).decode())
                    file.write("\n")
                    count += 1
            draft.replace(path.resolve())
    except OSError as error:
        raise WaylogError(f"Cannot write {path}: {error.strerror}.") from error
    return count


class _Reader:
    def __init__(self, name: str) -> None:
        self._name = name
        self.recognised = False
        self.unread: set[str] = set()

    def events(self, item: Item) -> Iterator[Input]:
        origin = Origin(self._name, file=self._name, line=item.line)
        try:
            if item.problem or not isinstance(item.value, dict):
                raise ValueError(item.problem or "not a JSON object")
            written = self._split({key.strip().lower(): value for key, value in item.value.items()})
        except ValueError as error:
            yield replace(refusal(str(error), item.text), origin=origin)
            return
        try:
            exported = msgspec.convert(item.value.get(EXPORTED), Exported)
        except msgspec.ValidationError:
            exported = None
        if exported:
            origin = replace(origin, number=exported.number, recording=exported.recording)
        reasons: dict[str, None] = {}
        for fields in written:
            try:
                event = parse_event(fields, verbatim=exported is not None)
            except ValueError as error:
                reasons[str(error)] = None
                continue
            self.unread |= unread_fields(fields, event) - {EXPORTED}
            yield replace(event, origin=origin)
        if reasons:
            yield replace(refusal("; ".join(reasons), item.text), origin=origin)

    def _split(self, record: dict[str, Any]) -> list[dict[str, Any]]:
        if embodiedlgr.is_caption_record(record):
            self.recognised = True
            return embodiedlgr.events_of(record)
        self.recognised |= "type" in record and ("time" in record or str(record["type"]).lower() in TYPES)
        return [record]


def _order(event: Input) -> tuple[float, float]:
    """By an export's numbers, and otherwise by time. The sort is stable, and refusals have no time."""
    number = event.origin.number if event.origin else None
    return math.inf if number is None else number, -math.inf if isinstance(
        event, InputRefused
    ) else event.time
