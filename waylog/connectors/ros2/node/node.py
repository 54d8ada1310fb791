"""The rclpy node. One thread runs all of its callbacks, and none of them waits for a disk or a network."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation as native
from rclpy.signals import SignalHandlerOptions

from waylog.connectors.ros2.node.executor import RosExecutor
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.inputs import NodeInputs
from waylog.connectors.ros2.node.markers import MarkerPublisher
from waylog.connectors.ros2.node.outbox import Outbox
from waylog.connectors.ros2.node.parameters import ROS_BUILT_IN_PARAMETERS, NodeParameters
from waylog.connectors.ros2.node.services import SearchBackend, SearchServices
from waylog.connectors.ros2.node.subscription import receipt_time_now
from waylog.connectors.ros2.node.timestamps import HOLD_SECONDS, ReceiptTime
from waylog.errors import WaylogError

TICK_SECONDS, CHECK_SECONDS = 0.05, 0.25
SHUTDOWN_SECONDS = 3.0


@contextmanager
def open_rclpy_node(arguments: Sequence[str]) -> Iterator[tuple[Any, NodeParameters]]:
    """A bare node, and the parameters that it was given."""
    if arguments and arguments[0] != "--ros-args":
        raise WaylogError(f"{arguments[0]!r} is no option of `waylog ros`. ROS's own go after --ros-args.")
    with _translate_errors():
        rclpy.init(args=["waylog", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    try:
        with _translate_errors():
            node = rclpy.create_node("waylog", automatically_declare_parameters_from_overrides=True)
        yield (
            node,
            NodeParameters.of({name: each.value for name, each in node.get_parameters_by_prefix("").items()}),
        )
    finally:
        rclpy.try_shutdown()


class WaylogNode:
    def __init__(
        self, node: Any, parameters: NodeParameters, outbox: Outbox, connect: Callable[[], SearchBackend]
    ) -> None:
        self._node, self._outbox, self._spinner = node, outbox, SingleThreadedExecutor()
        self.footing = footing = FrameAlignment(outbox.run, parameters.origin)
        with _translate_errors():
            self._inputs = NodeInputs(node, parameters, footing)
            later = self._spinner.create_task
            self.executor = (
                RosExecutor(node, parameters.navigation, footing, later) if parameters.executor else None
            )
        self.watches = self._inputs.senses.watches
        self.markers, self._services = MarkerPublisher(node, footing, connect), SearchServices(node, connect)
        self._declare(parameters)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # A simulator's clock may be paused, or missing.
        node.create_timer(TICK_SECONDS, lambda: self._tick(self._inputs.read()), clock=steady)
        node.create_timer(CHECK_SECONDS, self._inputs.check, clock=steady)
        self._spinner.add_node(node)

    def now(self) -> float:
        return receipt_time_now(self._node).received

    def spin_once(self) -> None:
        self._spinner.spin_once()

    def leave(self) -> None:
        """Stop a drive, and hand over what is held."""
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while self.executor and time.monotonic() < deadline:
            self.executor.leave()
            if not self.executor.is_driving:
                break
            self.spin_once()
        self.footing.is_told = True
        self._tick(ReceiptTime(*(each + 2 * HOLD_SECONDS for each in self._inputs.read())))

    def _tick(self, heard: ReceiptTime) -> None:
        events = list(self._inputs.senses.ready(heard))
        self._outbox.put(events, self.footing.noted)

    def _declare(self, parameters: NodeParameters) -> None:
        """So that `ros2 param` shows them all, and takes an origin as a text or as a list."""
        for name in parameters.__struct_fields__:
            value = getattr(parameters, name)
            shown = ",".join(map(str, value)) if isinstance(value, tuple) else "" if value is None else value
            descriptor = ParameterDescriptor(dynamic_typing=True)
            if self._node.has_parameter(name):
                self._node.set_descriptor(name, descriptor)
            else:
                self._node.declare_parameter(name, shown, descriptor)
        self._node.add_on_set_parameters_callback(self._set)

    def _set(self, changes: Sequence[Any]) -> Any:
        values = {
            each.name: each.value for each in changes if not each.name.startswith(ROS_BUILT_IN_PARAMETERS)
        }
        try:
            if values.keys() - {"origin"}:
                raise WaylogError("Only `origin` can be changed while the node runs.")
            if origin := NodeParameters.of(values).origin:
                self._inputs.senses.locator.set_origin(origin)
        except WaylogError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (native.RCLError, native.UnknownROSArgsError, NameValidationException, ValueError) as error:
        raise WaylogError(f"ROS refuses an argument or a name: {error}") from None
