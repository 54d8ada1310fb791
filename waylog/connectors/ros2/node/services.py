"""EmbodiedLGR's three search services, under its names. Each is named for its function here."""

import logging
import threading
import zlib
from collections.abc import Callable
from typing import Any, Protocol

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from waylog.connectors.ros2.node.inputs import import_interfaces
from waylog.errors import InvalidInputError, WaylogError
from waylog.queries.find import ObjectResults
from waylog.schemas.records import ObjectState

TOP_K = 60
TYPES = ("msg/GraphResult", "srv/SearchByLabel", "srv/SearchByPosition", "srv/SearchByTime")

logger = logging.getLogger(__name__)


class SearchBackend(Protocol):
    """The searches of a memory that the node needs: by label, by position and by time."""

    def find(self, text: str, *, limit: int) -> ObjectResults: ...

    def near(self, x: float, y: float, *, limit: int) -> list[ObjectState]: ...

    def when(self, time: float, *, limit: int) -> list[ObjectState]: ...


Search = Callable[[SearchBackend, Any], list[ObjectState]]
"""A function that answers the request of one search service."""


def ros_object_id(state: ObjectState) -> int:
    """Return a hash of the object's id that fits the signed 32 bits of ROS's ids."""
    return zlib.crc32(state.id.encode()) >> 1


def by_label(memory: SearchBackend, request: Any) -> list[ObjectState]:
    """Answer a SearchByLabel request with the objects that best match its text."""
    return [*memory.find(request.query_text, limit=TOP_K).objects]


def by_position(memory: SearchBackend, request: Any) -> list[ObjectState]:
    """Answer a SearchByPosition request with the objects nearest to its x and y."""
    if len(request.query_position) < 2:
        raise InvalidInputError("query_position needs an x and a y.")
    return memory.near(*request.query_position[:2], limit=TOP_K)


def by_time(memory: SearchBackend, request: Any) -> list[ObjectState]:
    """Answer a SearchByTime request with the objects seen nearest to its time."""
    return memory.when(request.query_time, limit=request.top_k if request.top_k > 0 else TOP_K)


class SearchServices:
    """The node's three ROS services that search the memory, by label, position and time.

    A search runs in a thread of its own, since it may wait for the model or for Kafka.
    """

    def __init__(self, node: Any, connect: Callable[[], SearchBackend]) -> None:
        self._connect = connect
        names = (f"waffle_agent_msgs/{name}" for name in TYPES)
        if types := import_interfaces("the searches are not served", *names):
            self._result_type, *services = types
            group = ReentrantCallbackGroup()
            for kind, search in zip(services, (by_label, by_position, by_time), strict=True):
                name = f"search_{search.__name__}"
                node.create_service(kind, name, self._callback(search), callback_group=group)

    def _callback(self, search: Search) -> Any:
        """Return the service callback for a search, a coroutine that awaits the search's thread."""

        async def serve(request: Any, response: Any) -> Any:
            future = Future()
            threading.Thread(target=self._search, args=(search, request, future), daemon=True).start()
            response.top_k_results = [self._to_result(state) for state in await future]
            return response

        return serve

    def _to_result(self, state: ObjectState) -> Any:
        """Return the object as a GraphResult message, whose position is x, y and yaw."""
        pose, score = [*state.position[:2], state.yaw], float(state.score)
        return self._result_type(node_id=ros_object_id(state), label=state.label, score=score, position=pose)

    def _search(self, search: Search, request: Any, future: Any) -> None:
        """Run a search, and set the future to its objects.

        An error is logged and gives no objects, as the response has no field for it.
        """
        states: list[ObjectState] = []
        try:
            states = search(self._connect(), request)
        except WaylogError as error:
            logger.warning("search_%s failed, and answers with nothing. %s", search.__name__, error)
        finally:
            future.set_result(states)
