"""Faults: ledger records that were set aside because a fold raised."""

import traceback
from pathlib import Path

from waylog.errors import WaylogError
from waylog.projections.step import PendingObservation
from waylog.schemas.fields import to_note

RETRYABLE_ERRORS = (WaylogError, OSError, MemoryError)
"""A damaged store, a full disk or a lost broker says nothing about the record, which is tried again."""


class ObservationFault(Exception):
    """An error raised while an observation was folded, perhaps by a later record that gave its pose.

    The observation is at fault, and not that later record.
    """

    def __init__(self, observation: PendingObservation) -> None:
        self.observation = observation


def fault_reason(error: BaseException, offset: int) -> str:
    """Return the reject reason for a fault: the record's offset, the error, and the line that raised it."""
    error = error.__cause__ or error if isinstance(error, ObservationFault) else error
    line = traceback.extract_tb(error.__traceback__)[-1]
    return to_note(
        f"a fault in Waylog set aside ledger offset {offset}: {type(error).__name__}: {error!s:.300} "
        f"({Path(line.filename).name}, line {line.lineno})"
    )
