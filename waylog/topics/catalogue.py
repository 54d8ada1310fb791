"""The topics, and the record types that each holds."""

from enum import Enum
from functools import cache
from typing import Any

from waylog.errors import NotFoundError
from waylog.schemas import alerts, edits, events, frames, ledger, records, task_events, task_records, watches
from waylog.schemas.floor_plans import FloorPlanChanged, SetFloorPlan
from waylog.schemas.retention import SetRetention


class Topic(str, Enum):
    """One of the log's topics, by its short name."""

    FRAMES = "frames"
    POSES = "poses"
    LABELS = "labels"
    CAPTIONS = "captions"
    RELATIONS = "relations"
    COMMANDS = "commands"
    REPORTS = "reports"
    LEDGER = "ledger"
    REJECTS = "rejects"
    MUTATIONS = "mutations"
    INSTRUCTIONS = "instructions"
    REPAIRS = "repairs"
    ALERTS = "alerts"

    def __str__(self) -> str:
        return str.__str__(self)

    @property
    def holds(self) -> Any:
        """The type of the topic's records, which may be a union."""
        return _RECORD_TYPES[self]

    @classmethod
    def named(cls, name: str) -> "Topic":
        """Return the topic with this name, in any letter case, or raise `NotFoundError`."""
        try:
            return cls(name.lower())
        except ValueError:
            raise NotFoundError(f"There is no topic {name!r}. The topics are {', '.join(cls)}.") from None


_RECORD_TYPES: dict[Topic, Any] = {
    Topic.FRAMES: frames.FrameCaptured,
    Topic.POSES: events.PoseMeasured,
    Topic.LABELS: events.LabelsSeen,
    Topic.CAPTIONS: events.SceneCaptioned,
    Topic.COMMANDS: events.ChangeSettings
    | events.MapNamed
    | events.ChooseEmbedder
    | edits.MapCommand
    | events.RecordingEnded
    | events.InputRefused
    | task_events.TaskCommand
    | alerts.SetAlert
    | SetRetention
    | SetFloorPlan,
    Topic.RELATIONS: task_events.RelationObserved | watches.TracksSeen,
    Topic.REPORTS: task_events.SkillReported | task_events.TimePassed,
    Topic.LEDGER: ledger.Entry,
    Topic.REJECTS: records.Reject,
    Topic.MUTATIONS: records.ObjectChanged
    | records.CaptionChanged
    | records.SettingsChanged
    | records.PlaceChanged
    | records.IgnoredKindChanged
    | records.SynonymsChanged
    | task_records.TaskMutation
    | alerts.AlertRuleChanged
    | FloorPlanChanged,
    Topic.INSTRUCTIONS: task_records.InstructionIssued,
    Topic.REPAIRS: task_records.RepairQueued,
    Topic.ALERTS: alerts.AlertChanged,
}

INPUTS = (Topic.POSES, Topic.LABELS, Topic.CAPTIONS, Topic.RELATIONS, Topic.COMMANDS, Topic.REPORTS)
"""What the sequencer reads."""
OUTPUTS = (Topic.MUTATIONS, Topic.REJECTS, Topic.INSTRUCTIONS, Topic.REPAIRS, Topic.ALERTS)
"""What the projector writes."""


@cache
def topic_of(record_type: type) -> Topic:
    """Return the topic that records of this type are written to."""
    return next(topic for topic in Topic if issubclass(record_type, topic.holds))
