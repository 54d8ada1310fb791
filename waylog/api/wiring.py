"""The one place where the parts are put together, from arguments and the `Config`."""

import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, closing, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import platformdirs

from waylog.api import arguments
from waylog.api.arguments import PathArgument
from waylog.api.config import Config
from waylog.api.vocabulary import read_vocabulary
from waylog.connectors.alerts.notifier import AlertNotifier
from waylog.connectors.alerts.webhook import Webhook
from waylog.connectors.executors.connector import ExecutorConnector, make_report
from waylog.connectors.executors.executor import Executor
from waylog.connectors.executors.function import FunctionExecutor, Instruction
from waylog.connectors.executors.repair_notifier import RepairNotifier
from waylog.connectors.feed import EventFeed
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.frame_wait import FrameWait
from waylog.connectors.sources import Recording
from waylog.errors import InvalidInputError, RefusedError, UnavailableError
from waylog.models.completions import ChatSettings, ExtraBody, parse_extra_body
from waylog.models.embedding import DEFAULT_EMBEDDER, Embedder, MiniLM, SentenceModel
from waylog.models.endpoint import TIMEOUT_SECONDS
from waylog.models.image_embedding import ImageEmbedder
from waylog.models.tracking import load_tracker
from waylog.models.verifier import RelationVerifier
from waylog.models.vision import ENDPOINT_PREFIX, NO_MODEL, ModelChoice, VisionModels
from waylog.processors.counters import Counters, lag
from waylog.processors.disk_use import DiskMeter
from waylog.processors.follower import SnapshotFolder
from waylog.processors.outage_note import OutageNote
from waylog.processors.perceiver import LocalPerceiver, Perceiver, WatchTrackers
from waylog.processors.privacy import FrameScreen, Privacy
from waylog.processors.projector import Projector
from waylog.processors.runner import ProcessorRunner
from waylog.processors.sequencer import Sequencer
from waylog.processors.workers import Worker, WorkerPool
from waylog.queries.milvus import MilvusIndex
from waylog.queries.milvus_indexer import MilvusIndexer
from waylog.replay.replica import Replica
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log
from waylog.topics.sqlite import SqliteLog

if TYPE_CHECKING:
    from waylog.topics.kafka.log import KafkaLog

BATCH_SIZE = 500
ENDPOINT_WAIT_SECONDS = 60
FULL_DISK_BYTES = 256 << 10
DEFAULT_CHAT_MODEL = "gpt-4o"
PROCESSORS = (Sequencer, Projector)
ROLES = {
    "sequencer": None,
    "projector": None,
    "perceiver": None,
    "executor": "--executor",
    "indexer": "--milvus",
    "webhook": "--webhook",
}
"""Each role, and the option without which it cannot run."""
OWN_FILES = ("log.sqlite", "projections")

ExecutorLike = str | Callable[[Instruction], object]
WorkerStarters = dict[str, Callable[[], Worker]]
"""By role, the function that starts each worker."""

logger = logging.getLogger(__name__)


def chat_settings(
    config: Config, model: str | None, extra_body: ExtraBody | None, timeout: float = TIMEOUT_SECONDS
) -> ChatSettings:
    """Return how to ask a language model, with the configured choice for what is not given."""
    source = "WAYLOG_EXTRA_BODY" if extra_body is None else "The extra body"
    fields = parse_extra_body(config.get("extra_body", extra_body, {}), source)
    model = str(config.get("model", model, DEFAULT_CHAT_MODEL))
    return ChatSettings(model, fields, timeout, endpoint_wait(config), config.endpoint)


def endpoint_wait(config: Config) -> int:
    """Return the most seconds for which a command waits for an endpoint."""
    return arguments.count(config.get("endpoint_wait", None, ENDPOINT_WAIT_SECONDS), "WAYLOG_ENDPOINT_WAIT")


def vision_models(config: Config, options: IngestOptions) -> VisionModels:
    """Return the models that the options or the configuration name, not yet loaded."""
    given = _model_options(config, options)
    given["vocabulary"] = read_vocabulary(given["vocabulary"]) if given["vocabulary"] else None
    return VisionModels(**given, endpoint=config.endpoint)


def _model_options(config: Config, options: IngestOptions) -> dict[str, Any]:
    return {name: config.get(name, value) for name, value in options.models.items()}


class Components:
    """The parts that all scopes of a home share: the log, the replica, the models and Milvus."""

    def __init__(
        self,
        config: Config,
        home: PathArgument | None,
        kafka: str | None,
        topic_prefix: str | None,
        kafka_config: PathArgument | Mapping[str, str] | None,
        milvus: str | None,
        batch_size: int | None,
        privacy: Privacy,
    ) -> None:
        self.config, self.privacy = config, privacy
        home = self.config.get("home", home) or platformdirs.user_data_path("waylog")
        self.home = Path(home).expanduser().absolute()
        self._batch_size = arguments.count(
            self.config.get("batch_size", batch_size, BATCH_SIZE), "The batch size"
        )
        self._endpoint_wait = endpoint_wait(config)
        prefix = self.config.get("topic_prefix", topic_prefix, "waylog")
        client = self.config.get("kafka_config", kafka_config)
        self.log = open_log(self.home, self.config.get("kafka", kafka), prefix, client, config)
        shared = config.get("snapshots")
        self._snapshots = SnapshotFolder(Path(shared).expanduser().absolute() if shared else None)
        self.replica = Replica(self.log, self.home, snapshots=self._snapshots)
        self.disk = DiskMeter(self.home, self.log)
        self.embed = MiniLM()
        self._sentence_model = cache(SentenceModel)
        self.image_embedder = cache(ImageEmbedder)
        """The image and text model of a name, for searches."""
        self._chosen_models = IngestOptions().models
        self._watchers: WatchTrackers = {}
        self.outage_note = OutageNote(self.home / f"outage-{self.log.name}.json")
        uri = config.get("milvus", milvus)
        self.milvus = MilvusIndex(str(uri), config.get("milvus_token"), self.log.name) if uri else None

    @cached_property
    def _models(self) -> VisionModels:
        """The configured models. They are made on demand, so that a query reads no vocabulary's file."""
        return vision_models(self.config, IngestOptions())

    @cached_property
    def screen(self) -> FrameScreen | None:
        """What every frame passes before it is written, if a privacy option is on."""
        if not self.privacy.is_on:
            return None
        return FrameScreen(self.privacy, lambda: self._models, self._make_perceiver, self._endpoint_wait)

    def use_models(self, options: IngestOptions) -> VisionModels:
        """Return a service's models. If frames are not stored, they also serve those that it takes in."""
        if self.privacy.store_frames:
            return vision_models(self.config, options)
        if options.models != self._chosen_models:
            self._models, self._chosen_models = vision_models(self.config, options), options.models
        return self._models

    def close(self) -> None:
        self.replica.close()
        self.log.close()
        if self.milvus:
            self.milvus.close()

    def embedder(self, model: str) -> Embedder:
        """Return the sentence model of a name, which is loaded once."""
        return self.embed if model == DEFAULT_EMBEDDER else self._sentence_model(model)

    def feed(self, scope: str) -> EventFeed:
        """Return a writer of a scope's events, which runs the processors while it waits for them."""

        def standbys(has_frames: bool) -> WorkerPool:
            return WorkerPool(self.standby_workers(None, perceives=has_frames))

        def frame_wait() -> FrameWait:
            return FrameWait(self.outage_note, self._endpoint_wait)

        return EventFeed(self.log, self.replica, scope, standbys, frame_wait, self.screen)

    def choose_models(self, options: IngestOptions, *, has_detections: bool) -> ModelChoice:
        """Return the models that this process would run on a frame with these options."""
        return self._models.choose(**options.models, has_detections=has_detections)

    def check_can_perceive(self, scope: str, recording: Recording, options: IngestOptions) -> None:
        """Check a recording's models before anything is appended. Load them if this process will run them."""
        if not recording.has_frames:
            return
        choice = self.choose_models(options, has_detections=not recording.needs_detector)
        if choice.image_embedder and choice.needs_image_embedder:
            with self.replica.view(scope) as view:
                if conflict := view.map.crops.conflict(choice.image_embedder):
                    raise RefusedError(
                        f"Refused: {conflict}. `waylog perceive --into SCOPE` embeds the stored frames anew."
                    )
        if self.screen:
            self.screen.load()
        if not self.privacy.store_frames or not self.log.has_members(Perceiver.role):
            if self.privacy.store_frames:
                self._perceiver(self._models, Counters(), standby=True).close()
            self._models.load(choice)
            # A frame keeps its model's name, so with a mistyped one it would wait for ever.
            for name in {name for name in choice[:2] if name and name.startswith(ENDPOINT_PREFIX)}:
                from waylog.models.remote_vision import RemoteVision

                RemoteVision(name.removeprefix(ENDPOINT_PREFIX), self.config.endpoint).check_name()

    def lag(self, scope: str) -> dict[str, int]:
        """Return, for each processor, the records of a scope's partition that it has yet to commit."""
        lags = {kind.role: lag(self.log, kind, self.log.partition_of(scope)) for kind in PROCESSORS}
        if with_frames := [
            number for number in range(self.log.partitions) if self.log.end(Topic.FRAMES, number)
        ]:
            lags[Perceiver.role] = sum(lag(self.log, Perceiver, number) for number in with_frames)
        return lags

    def standby_workers(
        self, counters: Counters | None, *, perceives: bool, service: bool = False
    ) -> WorkerStarters:
        """Return the starters of processors that work only while no other process does their job."""
        starters = self._processors(standby=True, service=service, counters=counters)
        if perceives:
            perceiver = partial(self._perceiver, self._models, counters or Counters(), standby=True)
            starters[Perceiver.role] = perceiver
        return starters

    def owns(self, path: Path) -> bool:
        """Tell whether a path is in the log or the projections, which nothing else may overwrite."""
        path, home = Path(os.path.realpath(path)), self.home.resolve()  # `resolve` raises on a loop of links.
        return any(part.parent == home and part.name.startswith(OWN_FILES) for part in (path, *path.parents))

    def serve(
        self,
        scope: str,
        roles: Collection[str],
        executor: ExecutorLike | Executor | None,
        robot: str | None,
        metrics: str | None,
        options: IngestOptions,
        stop: threading.Event,
        clock: Callable[[], float] = time.time,
        webhook: str | None = None,
    ) -> None:
        """Run the roles, or if none is named, all that are configured. The `clock` dates reports."""
        counters, replica = (
            Counters(),
            Replica(self.log, self.home, erases_damaged=True, snapshots=self._snapshots),
        )
        with closing(replica), ExitStack() as stack:
            starters = self._processors(standby=False, service=True, counters=counters)
            if executor is not None:
                robot_executor, append = (
                    _open_executor(self.config, executor),
                    partial(self.feed(scope).append, wait=False),
                )
                stack.callback(
                    lambda: append([make_report(*ended, None, clock()) for ended in robot_executor.close()])
                )
                shared = self.log, replica, scope, robot, robot_executor
                starters["executor"] = partial(ExecutorConnector, *shared, append, clock)
            # On Kafka only if asked: a fleet's frames are for its machines with a GPU.
            names = _model_options(self.config, options)
            embeds = (names.pop("image_embedder") or NO_MODEL).lower() != NO_MODEL
            detects = Perceiver.role in roles or any(names.values())
            if isinstance(self.log, SqliteLog) or detects or embeds:
                models = self.use_models(options)
                if Perceiver.role in roles or not roles:
                    # An image embedder alone may be for frames with their own detections.
                    models.load(models.choose(None, None, has_detections=not detects))
                starters[Perceiver.role] = partial(self._perceiver, models, counters, standby=False)
            if self.milvus:
                starters["indexer"] = partial(MilvusIndexer, self.log, replica, self.milvus)
            if url := self.config.get("webhook", webhook):
                post = Webhook(str(url), self.config.get("webhook_token")).post
                starters["webhook"] = partial(AlertNotifier, self.log, replica, scope, "webhook", post)
            for role in roles:
                if role not in starters:
                    problem = f"needs {ROLES[role]}" if role in ROLES else f"is not one of {', '.join(ROLES)}"
                    raise InvalidInputError(f"The role {role!r} {problem}.")
            chosen = {role: starters[role] for role in roles or starters}
            details = {"roles": ", ".join(chosen), "log": self.log.name}
            if "executor" in chosen:
                chosen["announcer"] = partial(RepairNotifier, *shared)
            if metrics not in (None, ""):
                from waylog.processors.metrics import Metrics, serve_metrics

                monitor = Metrics(counters, self.log, (*PROCESSORS, Perceiver), self.disk)
                stack.enter_context(serve_metrics(monitor, str(metrics)))
                chosen["monitor"] = lambda: monitor
            with WorkerPool(chosen, service=True, counters=counters) as workers:
                logger.info("Running %(roles)s on %(log)s.", details)
                while not stop.is_set():
                    workers.wait(0.1)
        logger.info("Stopped.")

    def _make_perceiver(self, models: VisionModels) -> Perceiver:
        """Return a perceiver with these models, and the configured verifier and tracker."""
        name = self.config.get("verifier")
        verifier = RelationVerifier(name, self.config.endpoint) if name else None
        if tracker := self.config.get("tracker"):
            load_tracker(tracker)  # One that was asked for must fail here, and not frame by frame.
        blank = self.screen.blank if self.screen and self.privacy.blank else None
        return Perceiver(
            self.log, models, self.replica.view, self._watchers, verifier, self.outage_note, tracker, blank
        )

    def _perceiver(self, models: VisionModels, counters: Counters, *, standby: bool) -> Worker:
        """Start the worker that turns frames into labels: in this thread on SQLite, in Faust on Kafka."""
        perceiver = self._make_perceiver(models)
        if isinstance(self.log, SqliteLog):
            return LocalPerceiver(self.log, perceiver, counters)
        from waylog.processors.faust_perceiver import FaustPerceiver

        return FaustPerceiver(cast("KafkaLog", self.log), perceiver, counters, standby=standby)

    def _processors(self, *, standby: bool, service: bool, counters: Counters | None) -> WorkerStarters:
        """Return the starters of the sequencer and the projector.

        The projector of a `service` opens silent partitions too, as an alert may be due in one.
        """
        loop = partial(
            ProcessorRunner,
            self.log,
            self.home,
            batch_size=self._batch_size,
            standby=standby,
            counters=counters,
            snapshots=self._snapshots,
        )
        return {
            Sequencer.role: partial(loop, Sequencer, partial(Sequencer, embedders=self.embedder)),
            Projector.role: partial(loop, Projector, Projector, eager=service),
        }


def open_log(
    home: Path,
    kafka: str | None,
    topic_prefix: str,
    client: PathArgument | Mapping[str, str] | None = None,
    config: Config | None = None,
) -> Log:
    """Open Kafka's log if servers are named, or else the home's SQLite log."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        if not kafka:
            if shutil.disk_usage(home).free < FULL_DISK_BYTES:  # So that the log opens, for a purge.
                for diagnostics in home.glob("projections/*/*/LOG*"):
                    with suppress(OSError):
                        os.truncate(diagnostics, 0)
            return SqliteLog(home / "log.sqlite")
    except OSError as error:
        raise UnavailableError(
            f"Cannot use {home} as the home: {error.strerror}. Choose another with --home."
        ) from error
    # Kafka's client takes a tenth of a second to import.
    from waylog.topics.kafka.config import KafkaConfig, read_properties
    from waylog.topics.kafka.log import KafkaLog

    settings = client if isinstance(client, Mapping) else read_properties(Path(client)) if client else {}
    layout = {
        name.lower(): arguments.count(value, f"WAYLOG_{name}")
        for name in ("PARTITIONS", "REPLICATION", "FRAME_DAYS")
        if (value := (config or Config()).get(name.lower()))
    }
    properties = {name: str(value) for name, value in settings.items()}
    return KafkaLog(KafkaConfig(kafka, topic_prefix, properties, **layout))


def _open_executor(config: Config, executor: ExecutorLike | Executor) -> Executor:
    """Wrap a function or a URL as an executor."""
    if isinstance(executor, Executor):
        return executor
    if callable(executor):
        return FunctionExecutor(executor)
    if not str(executor).lower().startswith(("http://", "https://")):
        raise InvalidInputError(f"An executor is a callable, or an http or https URL, unlike {executor!r}.")
    from waylog.connectors.executors.http import HttpExecutor

    return HttpExecutor(executor, config.get("executor_token"))
