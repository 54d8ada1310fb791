"""Which topics carry a robot's tf. Nav2 puts them in the robot's namespace, and other stacks at the root."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from waylog.connectors.ros2.messages.frame_ids import child_frame_of
from waylog.connectors.ros2.node.subscription import TopicSubscription
from waylog.connectors.ros2.node.timestamps import ReceiptTime

DISCOVERY_SECONDS = 1.0
"""How long the root's tf is left unread at the start, for publishers in a namespace to be discovered."""

logger = logging.getLogger(__name__)


class TfTopics:
    """The subscriptions to tf in the namespaces of a robot's `topics`, and at the root.

    Robots in namespaces often share the names of their coordinate frames. So once a namespace has `tf`, the
    root's is taken to be another robot's. `/tf_static` still gives the frames that the namespace does not,
    since a camera's driver is seldom remapped.
    """

    def __init__(
        self, node: Any, types: Sequence[Any], topics: Sequence[str], take: Callable[..., None]
    ) -> None:
        self._node, self._take = node, take
        self._namespace: str | None = None
        self._own_frames: set[str] = set()
        resolved = (PurePosixPath(node.resolve_topic_name(topic)) for topic in topics)
        spaces = [str(space) for topic in resolved for space in topic.parents if space.name]
        is_remapped = node.resolve_topic_name("/tf") != "/tf"
        self._namespaces = [] if is_remapped or not types else list(dict.fromkeys(spaces))
        opens_at = time.monotonic() + (DISCOVERY_SECONDS if self._namespaces else 0)
        self.subscriptions: list[TopicSubscription] = []
        for space in [*self._namespaces, ""] if types else []:
            for name, is_static in (("tf", False), ("tf_static", True)):
                subscription = TopicSubscription(
                    node,
                    f"{space}/{name}",
                    types,
                    partial(self._on_message, space, is_static),
                    is_state=is_static,
                    is_open=partial(lambda at, now: time.monotonic() >= at, 0 if space else opens_at),
                )
                self.subscriptions.append(subscription)

    def problems(self) -> Iterator[str]:
        """Yield a warning if no tf has come, though there is some in another namespace."""
        if not self.subscriptions or any(sub.last_heard for sub in self.subscriptions):
            return
        own = {sub.topic for sub in self.subscriptions}
        names = [name for name, _ in self._node.get_topic_names_and_types() if name.endswith("/tf")]
        if others := sorted(name for name in names if name not in own and self._node.count_publishers(name)):
            yield (
                f"No tf has come, but there is some on {', '.join(others[:8])}. Start the node in its "
                f"robot's namespace: -r __ns:={others[0].removesuffix('/tf') or '/'}"
            )

    def _on_message(
        self, space: str, is_static: bool, topic: str, message: Any, receipt: ReceiptTime
    ) -> None:
        """Pass on the transforms of a TFMessage that are this robot's."""
        if self._namespace is None:
            published = (name for name in self._namespaces if self._node.count_publishers(f"{name}/tf"))
            if namespace := next(published, None):
                self._namespace = namespace
                logger.info("tf is read from %s/tf, and not from /tf.", namespace)
        if space and self._namespace in (None, space):
            self._own_frames.update(map(child_frame_of, message.transforms))
        elif self._namespace and not is_static:
            return
        elif self._own_frames:
            message.transforms = [t for t in message.transforms if child_frame_of(t) not in self._own_frames]
        self._take(topic, message, receipt, is_static=is_static)
