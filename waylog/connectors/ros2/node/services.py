"""EmbodiedLGR's three searches, under its names."""

import logging
import threading
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from waylog.connectors.ros2.node.inputs import import_interfaces
from waylog.errors import WaylogError
from waylog.queries.objects import ObjectResults
from waylog.schemas.records import ObjectState

TOP_K = 60
TYPES = ("msg/GraphResult", "srv/SearchByLabel", "srv/SearchByPosition", "srv/SearchByTime")

logger = logging.getLogger(__name__)


class SearchBackend(Protocol):
    def find(self, text: str, *, limit: int) -> ObjectResults: ...

    def near(self, x: float, y: float, *, limit: int) -> list[ObjectState]: ...

    def when(self, time: float, *, limit: int) -> list[ObjectState]: ...


def ros_object_id(state: ObjectState) -> int:
    """ROS's ids are 32 bits."""
    return zlib.crc32(state.id.encode()) >> 1


def by_label(memory: SearchBackend, request: Any) -> list[ObjectState]:
    return memory.find(request.query_text, limit=TOP_K).objects


def by_position(memory: SearchBackend, request: Any) -> list[ObjectState]:
    if len(request.query_position) < 2:
        raise WaylogError("query_position needs an x and a y.")
    return memory.near(*request.query_position[:2], limit=TOP_K)


def by_time(memory: SearchBackend, request: Any) -> list[ObjectState]:
    return memory.when(request.query_time, limit=request.top_k if request.top_k > 0 else TOP_K)


class SearchServices:
    """A search runs in a thread of its own, since it may wait for the model or for Kafka."""

    def __init__(self, node: Any, connect: Callable[[], SearchBackend]) -> None:
        self._connect = connect
        if types := import_interfaces(
            "the searches are not served", *(f"waffle_agent_msgs/{n}" for n in TYPES)
        ):
            self._result, *services = types
            group = ReentrantCallbackGroup()
            for kind, search in zip(services, (by_label, by_position, by_time), strict=True):
                node.create_service(
                    kind, f"search_{search.__name__}", self._serving(search), callback_group=group
                )

    def _serving(self, search: Callable[[SearchBackend, Any], list[ObjectState]]) -> Any:
        async def serve(request: Any, response: Any) -> Any:
            found = Future()
            threading.Thread(target=partial(self._search, search, request, found), daemon=True).start()
            response.top_k_results = [
                self._result(
                    node_id=ros_object_id(each),
                    label=each.label,
                    score=float(each.score),
                    position=[*each.position[:2], each.yaw],
                )
                for each in await found
            ]
            return response

        return serve

    def _search(
        self, search: Callable[[SearchBackend, Any], list[ObjectState]], request: Any, found: Any
    ) -> None:
        """The response has no field for an error."""
        states: list[ObjectState] = []
        try:
            states = search(self._connect(), request)
        except WaylogError as error:
            logger.warning("search_%s failed, and answers with nothing. %s", search.__name__, error)
        finally:
            found.set_result(states)
