"""A scope's inputs as the ledger has them, to be exported or replayed."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from waylog.processors.follower import read_entry
from waylog.schemas.events import ChangeSettings, RepeatDropped
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import Input
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log


def history(log: Log, scope: str) -> Iterator[Input]:
    """In ledger order, with their ids and vectors, so that they fold to the same state and need no model."""
    events = (read_entry(record).event for record in log.read_scope(Topic.LEDGER, scope))
    return (event for event in events if not isinstance(event, RepeatDropped))


def what_if(events: Iterable[Input], settings: Mapping[str, float]) -> Iterator[Input]:
    """The same history, had these settings held throughout."""
    if settings:
        yield ChangeSettings(time=0.0, values=dict(settings))
    for event in events:
        if isinstance(event, ChangeSettings):
            kept = {name: value for name, value in event.values.items() if name not in settings}
            event = (
                replace(event, values=kept, id=short_hash(event.id, kept)) if kept != event.values else event
            )
            if not event.values:
                continue
        yield event
