"""The rclpy node. One thread runs all of its callbacks, and none of them waits for a disk or a network."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation as native
from rclpy.signals import SignalHandlerOptions

from waylog.connectors.ros2.node.alerts import AlertPublisher
from waylog.connectors.ros2.node.executor import RosExecutor
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.inputs import NodeInputs
from waylog.connectors.ros2.node.markers import MarkerPublisher
from waylog.connectors.ros2.node.outbox import Outbox
from waylog.connectors.ros2.node.parameters import ROS_BUILT_IN_PARAMETERS, NodeParameters
from waylog.connectors.ros2.node.services import SearchBackend, SearchServices
from waylog.connectors.ros2.node.subscription import receipt_time_now
from waylog.connectors.ros2.node.timestamps import HOLD_SECONDS, ReceiptTime
from waylog.errors import InvalidInputError, RefusedError, WaylogError

TICK_SECONDS, CHECK_SECONDS = 0.05, 0.25
SHUTDOWN_SECONDS = 3.0


@contextmanager
def open_rclpy_node(
    arguments: Sequence[str], defaults: Mapping[str, Any]
) -> Iterator[tuple[Any, NodeParameters]]:
    """Start rclpy, and give a bare node with the parameters, given or by default. Shut down on exit."""
    if arguments and arguments[0] != "--ros-args":
        raise InvalidInputError(
            f"{arguments[0]!r} is no option of `waylog ros`. ROS's own go after --ros-args."
        )
    with _translate_errors():
        rclpy.init(args=["waylog", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    try:
        with _translate_errors():
            node = rclpy.create_node("waylog", automatically_declare_parameters_from_overrides=True)
        given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
        yield node, NodeParameters.of(given, defaults)
    finally:
        rclpy.try_shutdown()


class WaylogNode:
    """Waylog's ROS 2 node: it turns a robot's topics into events, and serves searches and instructions."""

    def __init__(
        self, node: Any, parameters: NodeParameters, outbox: Outbox, connect: Callable[[], SearchBackend]
    ) -> None:
        self._node, self._outbox, self._spinner = node, outbox, SingleThreadedExecutor()
        self.alignment = alignment = FrameAlignment(outbox.run, parameters.origin)
        with _translate_errors():
            self._inputs = NodeInputs(node, parameters, alignment)
            self.executor: RosExecutor | None = None
            if parameters.executor:
                self.executor = RosExecutor(node, parameters.navigation, alignment, self._spinner.create_task)
        self.watches = self._inputs.converter.watches
        self.markers = MarkerPublisher(node, alignment, connect)
        self.alerts = AlertPublisher(node)
        self._services = SearchServices(node, connect)
        self._declare_parameters(parameters)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # A simulator's clock may be paused, or missing.
        node.create_timer(TICK_SECONDS, lambda: self._tick(self._inputs.read()), clock=steady)
        node.create_timer(CHECK_SECONDS, self._inputs.check, clock=steady)
        self._spinner.add_node(node)

    def now(self) -> float:
        """Return the time by the node's clock, which may be a simulator's."""
        return receipt_time_now(self._node).received

    def spin_once(self) -> None:
        self._spinner.spin_once()

    def leave(self) -> None:
        """Prepare to shut down: cancel any drive, and pass every event that is still held to the outbox."""
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while self.executor and time.monotonic() < deadline:
            self.executor.leave()
            if not self.executor.is_driving:
                break
            self.spin_once()
        self.alignment.has_scope_answered = True
        self._inputs.converter.floor_plans.hurry()
        self._tick(ReceiptTime(*(now + 2 * HOLD_SECONDS for now in self._inputs.read())))

    def _tick(self, receipt: ReceiptTime) -> None:
        """Move the events that are complete from the converter to the outbox."""
        # Converting updates the saved run, so it must come first.
        events = list(self._inputs.converter.ready(receipt))
        self._outbox.put(events, self.alignment.saved)

    def _declare_parameters(self, parameters: NodeParameters) -> None:
        """Declare every parameter, so that `ros2 param` shows them, and takes an origin as text or a list."""
        for name in parameters.__struct_fields__:
            value = getattr(parameters, name)
            shown = ",".join(map(str, value)) if isinstance(value, tuple) else "" if value is None else value
            descriptor = ParameterDescriptor(dynamic_typing=True)
            if self._node.has_parameter(name):
                self._node.set_descriptor(name, descriptor)
            else:
                self._node.declare_parameter(name, shown, descriptor)
        self._node.add_on_set_parameters_callback(self._on_set_parameters)

    def _on_set_parameters(self, changes: Sequence[Any]) -> Any:
        """Apply a change of parameters while the node runs. Only `origin` may change."""
        own = [change for change in changes if not change.name.startswith(ROS_BUILT_IN_PARAMETERS)]
        values = {change.name: change.value for change in own}
        try:
            if values.keys() - {"origin"}:
                raise RefusedError("Only `origin` can be changed while the node runs.")
            if origin := NodeParameters.of(values).origin:
                self._inputs.converter.pose_source.set_origin(origin)
        except WaylogError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Turn rclpy's errors about arguments and names into `InvalidInputError`."""
    try:
        yield
    except (native.RCLError, native.UnknownROSArgsError, NameValidationException, ValueError) as error:
        raise InvalidInputError(f"ROS refuses an argument or a name: {error}") from None
