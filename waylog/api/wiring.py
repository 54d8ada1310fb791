"""The one place where the parts are put together, from arguments and `WAYLOG_*` variables."""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import platformdirs

from waylog.api import arguments
from waylog.connectors.executors.connector import ExecutorConnector, make_report
from waylog.connectors.executors.executor import Executor
from waylog.connectors.executors.function import FunctionExecutor, Instruction
from waylog.connectors.executors.repair_notifier import RepairNotifier
from waylog.connectors.feed import EventFeed
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.sources import Recording
from waylog.errors import WaylogError
from waylog.models.embedding import DEFAULT_EMBEDDER, Embedder, MiniLM, SentenceModel
from waylog.models.verifier import RelationVerifier
from waylog.models.vision import VisionModels
from waylog.processors.counters import Counters
from waylog.processors.perceiver import LocalPerceiver, Perceiver, WatchTrackers
from waylog.processors.projector import Projector
from waylog.processors.runner import ProcessorRunner
from waylog.processors.sequencer import Sequencer
from waylog.processors.workers import Worker, WorkerPool
from waylog.queries.milvus import MilvusIndex
from waylog.queries.milvus_indexer import MilvusIndexer
from waylog.replay.replica import Replica
from waylog.topics.log import Log
from waylog.topics.sqlite import SqliteLog

if TYPE_CHECKING:
    from waylog.topics.kafka.log import KafkaLog

BATCH_SIZE = 500
PROCESSORS = (Sequencer, Projector)
ROLES = {
    "sequencer": None,
    "projector": None,
    "perceiver": None,
    "executor": "--executor",
    "indexer": "--milvus",
}
"""Each role, and the option without which it cannot run."""
OWN_FILES = ("log.sqlite", "projections")

PathArgument = str | os.PathLike[str]
ExecutorLike = str | Callable[[Instruction], object]

logger = logging.getLogger(__name__)


def option_or_env(given: Any, variable: str, default: Any = None) -> Any:
    return (os.environ.get(f"WAYLOG_{variable}") or default) if given is None else given


class Components:
    def __init__(
        self,
        home: PathArgument | None,
        kafka: str | None,
        topic_prefix: str | None,
        kafka_config: PathArgument | Mapping[str, str] | None,
        milvus: str | None,
        batch_size: int | None,
    ) -> None:
        self.home = (
            Path(option_or_env(home, "HOME") or platformdirs.user_data_path("waylog")).expanduser().absolute()
        )
        self._batch_size = arguments.count(
            option_or_env(batch_size, "BATCH_SIZE", BATCH_SIZE), "The batch size"
        )
        prefix, config = (
            option_or_env(topic_prefix, "TOPIC_PREFIX", "waylog"),
            option_or_env(kafka_config, "KAFKA_CONFIG"),
        )
        self.log = open_log(self.home, option_or_env(kafka, "KAFKA"), prefix, config)
        self.replica = Replica(self.log, self.home)
        self.embed: Embedder = MiniLM()
        self._sentence_model = cache(SentenceModel)
        self._models = VisionModels(option_or_env(None, "DETECTOR"), option_or_env(None, "CAPTIONER"))
        self._watchers: WatchTrackers = {}
        uri = option_or_env(milvus, "MILVUS")
        self.milvus = (
            MilvusIndex(str(uri), option_or_env(None, "MILVUS_TOKEN"), self.log.name) if uri else None
        )

    def close(self) -> None:
        self.replica.close()
        self.log.close()
        if self.milvus:
            self.milvus.close()

    def embedder(self, model: str) -> Embedder:
        return self.embed if model == DEFAULT_EMBEDDER else self._sentence_model(model)

    def feed(self, scope: str) -> EventFeed:
        def standbys(has_frames: bool) -> WorkerPool:
            starters = self._processors(standby=True, counters=None)
            if has_frames:
                starters[Perceiver.role] = partial(self._perceiver, self._models, Counters(), standby=True)
            return WorkerPool(starters)

        return EventFeed(self.log, self.replica, scope, standbys)

    def prepare(self, recording: Recording, reading: IngestOptions) -> None:
        """If this process is to perceive a recording, find out that it cannot before anything is appended."""
        if recording.has_frames and not self.log.has_members(Perceiver.role):
            self._perceiver(self._models, Counters(), standby=True).close()
            has_detections = not recording.needs_detector
            self._models.load(
                self._models.choose(reading.detector, reading.captioner, has_detections=has_detections)
            )

    def owns(self, path: Path) -> bool:
        path, home = path.resolve(), self.home.resolve()
        return any(part.parent == home and part.name.startswith(OWN_FILES) for part in (path, *path.parents))

    def serve(
        self,
        scope: str,
        roles: Collection[str],
        executor: ExecutorLike | Executor | None,
        robot: str | None,
        metrics: str | None,
        reading: IngestOptions,
        stop: threading.Event,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Run the roles, or if none is named, all that are configured. The `clock` dates reports."""
        counters, replica = Counters(), Replica(self.log, self.home, erases_damaged=True)
        with closing(replica), ExitStack() as stack:
            starters = self._processors(standby=False, counters=counters)
            if executor is not None:
                opened, append = _open_executor(executor), partial(self.feed(scope).append, wait=False)
                stack.callback(
                    lambda: append([make_report(*ended, None, clock()) for ended in opened.close()])
                )
                shared = self.log, replica, scope, robot, opened
                starters["executor"] = partial(ExecutorConnector, *shared, append, clock)
            # On Kafka only if asked: a fleet's frames are for its machines with a GPU.
            names = option_or_env(reading.detector, "DETECTOR"), option_or_env(reading.captioner, "CAPTIONER")
            if isinstance(self.log, SqliteLog) or Perceiver.role in roles or any(names):
                models = VisionModels(*names)
                if Perceiver.role in roles or (any(names) and not roles):
                    models.load(models.choose(None, None, has_detections=False))
                starters[Perceiver.role] = partial(self._perceiver, models, counters, standby=False)
            if self.milvus:
                starters["indexer"] = partial(MilvusIndexer, self.log, replica, self.milvus)
            for role in roles:
                if role not in starters:
                    problem = f"needs {ROLES[role]}" if role in ROLES else f"is not one of {', '.join(ROLES)}"
                    raise WaylogError(f"The role {role!r} {problem}.")
            chosen = {role: starters[role] for role in roles or starters}
            details = {"roles": ", ".join(chosen), "log": self.log.name}
            if "executor" in chosen:
                chosen["announcer"] = partial(RepairNotifier, *shared)
            if metrics:
                from waylog.processors.metrics import Metrics, serve_metrics

                monitor = Metrics(counters, self.log, (*PROCESSORS, Perceiver))
                stack.enter_context(serve_metrics(monitor, str(metrics)))
                chosen["monitor"] = lambda: monitor
            with WorkerPool(chosen, service=True, counters=counters) as workers:
                logger.info("Running %(roles)s on %(log)s.", details)
                while not stop.is_set():
                    workers.wait(0.1)
        logger.info("Stopped.")

    def _perceiver(self, models: VisionModels, counters: Counters, *, standby: bool) -> Worker:
        verifier = option_or_env(None, "VERIFIER")
        perceiver = Perceiver(
            self.log, models, self._watchers, RelationVerifier(verifier) if verifier else None
        )
        if isinstance(self.log, SqliteLog):
            return LocalPerceiver(self.log, perceiver, counters)
        from waylog.processors.faust_perceiver import FaustPerceiver

        return FaustPerceiver(cast("KafkaLog", self.log), perceiver, counters, standby=standby)

    def _processors(self, *, standby: bool, counters: Counters | None) -> dict[str, Callable[[], Worker]]:
        loop = partial(
            ProcessorRunner,
            self.log,
            self.home,
            batch_size=self._batch_size,
            standby=standby,
            counters=counters,
        )
        return {
            Sequencer.role: partial(loop, Sequencer, partial(Sequencer, embedders=self.embedder)),
            Projector.role: partial(loop, Projector, Projector),
        }


def open_log(
    home: Path, kafka: str | None, topic_prefix: str, client: PathArgument | Mapping[str, str] | None = None
) -> Log:
    try:
        home.mkdir(parents=True, exist_ok=True)
        if not kafka:
            return SqliteLog(home / "log.sqlite")
    except OSError as error:
        raise WaylogError(
            f"Cannot use {home} as the home: {error.strerror}. Choose another with --home."
        ) from error
    # Kafka's client takes a tenth of a second to import.
    from waylog.topics.kafka.config import KafkaConfig, read_properties
    from waylog.topics.kafka.log import KafkaLog

    settings = client if isinstance(client, Mapping) else read_properties(Path(client)) if client else {}
    layout = {
        name.lower(): arguments.count(value, f"WAYLOG_{name}")
        for name in ("PARTITIONS", "REPLICATION", "FRAME_DAYS")
        if (value := option_or_env(None, name))
    }
    return KafkaLog(
        KafkaConfig(kafka, topic_prefix, {name: str(settings[name]) for name in settings}, **layout)
    )


def _open_executor(executor: ExecutorLike | Executor) -> Executor:
    if isinstance(executor, Executor):
        return executor
    if callable(executor):
        return FunctionExecutor(executor)
    if not str(executor).lower().startswith(("http://", "https://")):
        raise WaylogError(f"An executor is a callable, or an http or https URL, unlike {executor!r}.")
    from waylog.connectors.executors.http import HttpExecutor

    return HttpExecutor(executor, option_or_env(None, "EXECUTOR_TOKEN"))
