"""A robot's node, put together with its spool and with whichever log is folded for it."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

from waylog.api import arguments
from waylog.api.memory.searching import Searching
from waylog.api.wiring import open_log, option_or_env
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.node.outbox import Outbox
from waylog.connectors.ros2.node.periodic_task import PeriodicTask
from waylog.connectors.uplink.forwarder import Forwarder
from waylog.connectors.uplink.spool import Spool
from waylog.connectors.watch_marker import REFRESH_SECONDS
from waylog.errors import WaylogError
from waylog.models.vision import VisionModels
from waylog.processors.workers import Worker, WorkerPool
from waylog.topics.log import Interrupted, Log
from waylog.topics.sqlite import SqliteLog

if TYPE_CHECKING:
    from waylog.connectors.ros2.node.node import WaylogNode

MARKER_SECONDS = 2.0

logger = logging.getLogger(__name__)


class NodeBackend(Searching):
    """A memory as the node uses it."""

    @property
    def log(self) -> Log:
        return self._log

    def open_spool(self) -> Log:
        """Apart from the home's own log, whose old tasks must never reach a server as live."""
        return open_log(self._parts.home / "spool", None, "")

    def brief(self, node: "WaylogNode") -> None:
        """Tell the node its scope's frame, and what its tasks watch."""
        with self._view() as view:
            node.footing.scope = view.map.coordinate_frame() or node.footing.scope
            node.footing.is_told = True
            tasks = [task for task in view.tasks.current() if task.live]
            # After a restart, the starting boxes no longer show where anything is.
            node.watches.begun.update(name for task in tasks for name in task.tracks)
            node.watches.watches = {task.robot: task.watches for task in tasks}

    def check_models(self, names: IngestOptions) -> None:
        """A robot that cannot perceive its frames should say so now, and not reject each of them."""
        models = VisionModels(
            option_or_env(names.detector, "DETECTOR"), option_or_env(names.captioner, "CAPTIONER")
        )
        models.load(models.choose(None, None, has_detections=False))

    def serve(self, node: "WaylogNode", robot: str, models: IngestOptions, stop: threading.Event) -> None:
        """On Kafka, all but the executor is the server's work."""
        if (is_local := isinstance(self._log, SqliteLog)) or node.executor:
            roles = () if is_local else ["executor"]
            self._parts.serve(self.scope, roles, node.executor, robot, None, models, stop, node.now)


class RemoteBackend:
    """The memory on Kafka. The forwarder opens it when it first answers."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options, self._mind, self.opened = options, cast("NodeBackend | None", None), threading.Event()

    def connect(self) -> Log:
        self._mind = self._mind or NodeBackend(**self._options)
        self.opened.set()
        return self._mind.log

    def mind(self) -> NodeBackend:
        if self._mind is None:
            raise Interrupted("Kafka has not answered yet.")
        return self._mind


class BlockingWorker(NamedTuple):
    """A worker whose one step lasts until the stop."""

    work: Callable[[], None]
    stop: threading.Event

    def step(self) -> int:
        if not self.stop.is_set():
            self.work()
        self.stop.wait()
        return 0

    def close(self) -> None:
        """The work has closed what it opened."""


class RobotService:
    """It takes the options of a `Memory`, and starts whether or not Kafka answers."""

    def __init__(self, **options: Any) -> None:
        self._local = NodeBackend(**{**options, "kafka": ""})
        self._server = RemoteBackend(options) if option_or_env(options.get("kafka"), "KAFKA") else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._local.close()

    def run(self, ros_arguments: Sequence[str], stop: threading.Event, **model_names: str | None) -> None:
        try:
            from waylog.connectors.ros2.node.node import WaylogNode, open_rclpy_node
        except ImportError as error:
            raise WaylogError(
                f"`waylog ros` needs ROS 2, Jazzy or later ({error}). Source its setup.bash, and install "
                "Waylog for the same Python: python3 -m venv --system-site-packages"
            ) from None
        models, left = arguments.ingest_options(**model_names), threading.Event()
        with ExitStack() as stack:
            bare, parameters = stack.enter_context(open_rclpy_node(ros_arguments))
            far = self._server if parameters.processors == "server" else None
            log = stack.enter_context(closing(self._local.open_spool())) if far else self._local.log
            spool = Spool(cast(SqliteLog, log), int(parameters.spool_megabytes * 1e6), is_folded=not far)
            outbox = Outbox(spool, self._local.scope, parameters.robot)
            mind = far.mind if far else lambda: self._local
            if not far and any(image and not boxes for image, _, boxes in parameters.rows):
                self._local.check_models(models)
            node = WaylogNode(bare, parameters, outbox, mind)

            def serve() -> None:
                while far and not far.opened.wait(0.1):
                    if left.is_set():
                        return
                mind().serve(node, parameters.robot, models, left)

            starters: dict[str, Callable[[], Worker]] = {
                "memory": partial(BlockingWorker, serve, left),
                "briefing": partial(PeriodicTask, lambda: mind().brief(node), REFRESH_SECONDS),
                "markers": partial(PeriodicTask, node.markers.publish, MARKER_SECONDS),
            }
            if self._server:
                starters["forwarder"] = partial(Forwarder, spool, self._server.connect)
            # The spool's writer is the last to stop, and waits for no broker.
            crews = [
                stack.enter_context(WorkerPool(each, service=True))
                for each in ({"spool": lambda: outbox}, starters)
            ]
            stack.callback(left.set)
            stack.callback(node.leave)
            logger.info(
                "Listening, for the scope %r, which the %s folds.",
                self._local.scope,
                "server" if far else "robot",
            )
            while not stop.is_set():
                node.spin_once()
                for crew in crews:
                    crew.wait(0)
