"""The results that the API makes itself. The others are defined beside the queries that make them."""

from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState


class Status(Value, frozen=True):
    """The counts of what a scope holds, with the digest of its projection."""

    objects: int
    """As many as `objects` lists, so without the doubtful and the ignored."""
    captions: int
    rejects: int
    """Inputs that could not be used. `log("rejects")` gives each with its reason."""
    waiting: int
    """Inputs that wait for a pose."""
    digest: str
    """A hash of the scope's state. Two folds of one ledger under the same rules have the same digest."""
    frame: str | None
    """The name of the map's coordinate frame, once it has one."""
    faults: int
    """Ledger records that were set aside because a fold raised. They count as rejects too."""


class EditResult(Value, frozen=True):
    """The id of an edit, and the objects that it touched as they are after it."""

    edit: str
    objects: list[ObjectState]


class CorrectionResult(Value, frozen=True):
    """The number of poses that a loop closure used, and of duplicate objects that it merged."""

    poses: int
    merged: int


class PurgeResult(Value, frozen=True):
    """The number of frames that a purge removed, and whether its records were erased or only hidden."""

    frames: int
    erased: bool
    """False on Kafka, where the records are hidden and remain."""


class Retention(Value, frozen=True):
    """For how many seconds a scope keeps each kind of routine record. None is for ever."""

    frames: int | None
    inputs: int | None
    mutations: int | None
    sightings: int | None
    expired_until: dict[str, float]
    """For each kind of which any is past its age, the time up to which it is, in Unix seconds."""
