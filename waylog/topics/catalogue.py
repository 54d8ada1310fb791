"""The topics, and the record types that each holds."""

from enum import StrEnum
from functools import cache
from typing import Any

from waylog.errors import WaylogError
from waylog.schemas import edits, events, frames, ledger, records, task_events, task_records, watches


class Topic(StrEnum):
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

    @property
    def holds(self) -> Any:
        """A record type, or a union of them."""
        return _HOLDS[self]

    @classmethod
    def named(cls, name: str) -> "Topic":
        try:
            return cls(name.lower())
        except ValueError:
            raise WaylogError(f"There is no topic {name!r}. The topics are {', '.join(cls)}.") from None


_HOLDS: dict[Topic, Any] = {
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
    | task_events.TaskCommand,
    Topic.RELATIONS: task_events.RelationObserved | watches.TracksSeen,
    Topic.REPORTS: task_events.SkillReported | task_events.TimePassed,
    Topic.LEDGER: ledger.Entry,
    Topic.REJECTS: records.Reject,
    Topic.MUTATIONS: records.ObjectChanged
    | records.CaptionChanged
    | records.SettingsChanged
    | records.PlaceChanged
    | task_records.TaskMutation,
    Topic.INSTRUCTIONS: task_records.InstructionIssued,
    Topic.REPAIRS: task_records.RepairQueued,
}

INPUTS = (Topic.POSES, Topic.LABELS, Topic.CAPTIONS, Topic.RELATIONS, Topic.COMMANDS, Topic.REPORTS)
"""What the sequencer reads."""
OUTPUTS = (Topic.MUTATIONS, Topic.REJECTS, Topic.INSTRUCTIONS, Topic.REPAIRS)
"""What the projector writes."""


@cache
def topic_of(kind: type) -> Topic:
    return next(topic for topic in Topic if issubclass(kind, topic.holds))
