"""A robot's node, put together with its spool and with whichever log is folded for it."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from typing_extensions import Self

from waylog.api import arguments
from waylog.api.memory import Memory
from waylog.api.wiring import WorkerStarters, open_log
from waylog.connectors.alerts.notifier import AlertNotifier
from waylog.connectors.ros2.node.outbox import Outbox
from waylog.connectors.ros2.node.periodic_task import PeriodicTask
from waylog.connectors.ros2.node.screened_outbox import FrameScreener, ScreenedOutbox
from waylog.connectors.uplink.forwarder import Forwarder
from waylog.connectors.uplink.spool import Spool
from waylog.connectors.watch_marker import REFRESH_SECONDS, watches_by_robot
from waylog.errors import UnavailableError
from waylog.processors.workers import Worker, WorkerPool
from waylog.topics.log import Interrupted, Log
from waylog.topics.sqlite import SqliteLog

if TYPE_CHECKING:
    from waylog.connectors.ros2.node.node import WaylogNode

MARKER_SECONDS = 2.0

logger = logging.getLogger(__name__)


class RemoteMemory:
    """The memory on Kafka, which is opened by the forwarder when Kafka first answers."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options, self.opened = options, threading.Event()
        self._memory: Memory | None = None

    def connect(self) -> Log:
        """Open the memory if it is not yet open, and return its log."""
        self._memory = self._memory or Memory(**self._options)
        self.opened.set()
        return self._memory._handle.log

    def memory(self) -> Memory:
        """Return the memory, or raise Interrupted if it is not yet open."""
        if self._memory is None:
            raise Interrupted("Kafka has not answered yet.")
        return self._memory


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
        """Do nothing, as the work has closed what it opened."""


class RobotService:
    """The service behind `waylog ros`: a ROS 2 node, its spool and its processors.

    It takes the options of a `Memory`, and starts whether or not Kafka answers.
    """

    def __init__(self, **options: Any) -> None:
        self._local = Memory(**{**options, "kafka": ""})
        self._config = self._local._handle.config
        self._server = RemoteMemory(options) if self._config.get("kafka", options.get("kafka")) else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._local.close()

    def run(self, ros_arguments: Sequence[str], stop: threading.Event, **model_names: str | None) -> None:
        """Spin the node and run its workers until `stop` is set."""
        try:
            from waylog.connectors.ros2.node.node import WaylogNode, open_rclpy_node
        except ImportError as error:
            raise UnavailableError(
                f"`waylog ros` needs ROS 2, Humble or later ({error}). Source its setup.bash, and install "
                "Waylog for the same Python: python3 -m venv --system-site-packages"
            ) from None
        models, leaving = arguments.ingest_options(**model_names), threading.Event()
        local = self._local._handle
        with ExitStack() as stack:
            defaults = self._config.table("ros", {})
            rclpy_node, parameters = stack.enter_context(open_rclpy_node(ros_arguments, defaults))
            server = self._server if parameters.processors == "server" else None
            log = local.log
            if server:  # Apart from the home's own log, whose old tasks must never reach a server as live.
                log = stack.enter_context(closing(open_log(local.components.home / "spool", None, "")))
            spool = Spool(cast(SqliteLog, log), int(parameters.spool_megabytes * 1e6), is_folded=not server)
            vision, screen = local.components.use_models(models), local.components.screen
            shared = spool, local.scope, parameters.robot
            outbox = ScreenedOutbox(*shared, screen) if screen else Outbox(*shared)
            if screen and parameters.cameras:
                screen.load()
            memory = server.memory if server else lambda: self._local
            perceives = not (server and local.components.privacy.store_frames)
            if perceives and any(image and not boxes for image, _, boxes in parameters.rows):
                # A robot that cannot perceive its frames should say so now, and not reject each of them.
                vision.load(vision.choose(None, None, has_detections=False))
            node = WaylogNode(rclpy_node, parameters, outbox, memory)

            def serve() -> None:
                """Run the processors and the executor. On Kafka the processors are the server's work."""
                if not server or node.executor:
                    roles, components = ["executor"] if server else [], memory()._handle.components
                    robot = parameters.robot
                    components.serve(
                        local.scope, roles, node.executor, robot, None, models, leaving, node.now
                    )

            def once_open(start: Callable[[], Worker]) -> Worker:
                """Start a worker that needs the memory, which on Kafka may be long in coming."""
                while server and not server.opened.wait(0.1):
                    if leaving.is_set():
                        return BlockingWorker(serve, leaving)  # It does no work after the stop.
                return start()

            starters: WorkerStarters = {
                "memory": partial(once_open, partial(BlockingWorker, serve, leaving)),
                "alerts": partial(once_open, lambda: _alert_notifier(node, memory(), parameters.robot)),
                "briefing": partial(PeriodicTask, lambda: _update_node(node, memory()), REFRESH_SECONDS),
                "markers": partial(PeriodicTask, node.markers.publish, MARKER_SECONDS),
            }
            if isinstance(outbox, ScreenedOutbox):
                starters["screen"] = partial(FrameScreener, outbox)
            if self._server:
                starters["forwarder"] = partial(Forwarder, spool, self._server.connect)
            # The spool's writer is the last to stop, and waits for no broker.
            groups = {"spool": lambda: outbox}, starters
            pools = [stack.enter_context(WorkerPool(group, service=True)) for group in groups]
            stack.callback(leaving.set)
            stack.callback(node.leave)
            folded_by = "server" if server else "robot"
            logger.info("Listening, for the scope %r, which the %s folds.", local.scope, folded_by)
            while not stop.is_set():
                node.spin_once()
                for pool in pools:
                    pool.wait(0)


def _alert_notifier(node: "WaylogNode", memory: Memory, robot: str) -> Worker:
    """Start the worker that publishes the scope's alerts. Each robot's node publishes all of them."""
    handle = memory._handle
    return AlertNotifier(handle.log, handle.replica, handle.scope, f"ros {robot}", node.alerts.publish)


def _update_node(node: "WaylogNode", memory: Memory) -> None:
    """Tell the node its scope's coordinate frame, and what its live tasks watch."""
    with memory._handle.view() as view:
        node.alignment.scope = view.map.coordinate_frame() or node.alignment.scope
        node.alignment.has_scope_answered = True
        tasks = [task for task in view.tasks.current() if task.live]
        # After a restart, the starting boxes no longer show where anything is.
        node.watches.begun.update(name for task in tasks for name in task.tracks)
        node.watches.watches = watches_by_robot(tasks)
