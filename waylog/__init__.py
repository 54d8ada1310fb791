"""Long-term memory for robots. The Python API is what this module exports, and nothing else."""

from waylog import startup  # noqa: F401  # First, as it must come before numpy.
from waylog.api.downloads import DownloadedModel, download
from waylog.api.memory import Memory
from waylog.api.recordings import inspect
from waylog.api.results import CorrectionResult, EditResult, PurgeResult, Retention, Status
from waylog.connectors.choices import Choice
from waylog.connectors.executors.function import Instruction
from waylog.connectors.feed import IngestResult
from waylog.connectors.frame_counts import FrameCounts
from waylog.connectors.inspection import Inspection, RecordedRobot
from waylog.errors import InvalidInputError, NotFoundError, RefusedError, UnavailableError, WaylogError
from waylog.processors.disk_use import DiskUse
from waylog.projections.views import Evidence as FactEvidence
from waylog.projections.views import UnacceptedFact
from waylog.queries.alerts import AlertSummary
from waylog.queries.captions import CaptionResults, ScoredCaption
from waylog.queries.find import FoundObject, ObjectResults
from waylog.queries.neighbours import ObjectDetails
from waylog.queries.object_history import EditSummary, MapChange, ObjectHistory, SightingSummary
from waylog.queries.questions.answer import Answer, AnswerCandidate
from waylog.queries.related_objects import RelatedObject
from waylog.queries.review_queue import ReviewItem
from waylog.queries.scopes import ScopeSummary
from waylog.queries.tasks import FactExplanation, FactSupport, TaskOverview, TaskSummary
from waylog.queries.visibility import IgnoredObject
from waylog.replay.audit import AuditTrail, DecodedRecord
from waylog.replay.diff import Difference, Divergence, ScopeDiff
from waylog.replay.verification import VerifyResult
from waylog.schemas.fields import Ref as RecordRef
from waylog.schemas.records import ObjectState, Place
from waylog.schemas.task_records import Bound as EntityBinding
from waylog.schemas.task_records import FactState, GoalState, Predicate, SkillState
from waylog.schemas.watches import Track

__all__ = [
    "AlertSummary",
    "Answer",
    "AnswerCandidate",
    "AuditTrail",
    "CaptionResults",
    "Choice",
    "CorrectionResult",
    "DecodedRecord",
    "Difference",
    "DiskUse",
    "Divergence",
    "DownloadedModel",
    "EditResult",
    "EditSummary",
    "EntityBinding",
    "FactEvidence",
    "FactExplanation",
    "FactState",
    "FactSupport",
    "FoundObject",
    "FrameCounts",
    "GoalState",
    "IgnoredObject",
    "IngestResult",
    "Inspection",
    "Instruction",
    "InvalidInputError",
    "MapChange",
    "Memory",
    "NotFoundError",
    "ObjectDetails",
    "ObjectHistory",
    "ObjectResults",
    "ObjectState",
    "Place",
    "Predicate",
    "PurgeResult",
    "RecordRef",
    "RecordedRobot",
    "RefusedError",
    "RelatedObject",
    "Retention",
    "ReviewItem",
    "ScopeDiff",
    "ScopeSummary",
    "ScoredCaption",
    "SightingSummary",
    "SkillState",
    "Status",
    "TaskOverview",
    "TaskSummary",
    "Track",
    "UnacceptedFact",
    "UnavailableError",
    "VerifyResult",
    "WaylogError",
    "download",
    "inspect",
]
