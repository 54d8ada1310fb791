"""The ledger's record, and the events that it can hold."""

from waylog.schemas import events
from waylog.schemas.alerts import SetAlert
from waylog.schemas.edits import MapCommand
from waylog.schemas.fields import Ref, Value
from waylog.schemas.floor_plans import SetFloorPlan
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.retention import SetRetention
from waylog.schemas.task_events import RelationObserved, SkillReported, TaskEvent, TimePassed

InputEvent = (
    events.PoseMeasured
    | events.LabelsSeen
    | events.SceneCaptioned
    | events.MapNamed
    | events.ChangeSettings
    | events.RecordingEnded
    | events.InputRefused
    | events.ChooseEmbedder
    | MapCommand
    | TaskEvent
    | SetAlert
    | SetRetention
    | SetFloorPlan
)
"""What the sequencer accepts."""
SourceEvent = InputEvent | FrameCaptured
"""What a source may send."""
SENSOR_EVENTS = (events.PoseMeasured, events.Observation, RelationObserved)
CLOCK_EVENTS = (*SENSOR_EVENTS, SkillReported, TimePassed)
"""The events that move a clock. An operator's command does not: its clock need not be the robot's."""


class Entry(Value, frozen=True):
    """One record of the ledger: an event, where it came from, and when the sequencer took it in."""

    event: InputEvent | events.RepeatDropped
    input: Ref | None
    """The input record that held the event. None if the sequencer made the event, as when a gap times out."""
    received: float
    """Unix seconds, by the sequencer's clock."""
    rules_version: int = 1
    """The version of the rules in the Waylog that received the event."""
    defaults: dict[str, float] = {}
    """The default settings that the scope's ledger did not have yet, so that no upgrade changes them."""
