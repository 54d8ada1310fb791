"""One topic that the node listens on, with the QoS of whoever publishes it."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from waylog.connectors.ros2.node.timestamps import ReceiptTime

MessageHandler = Callable[[str, Any, ReceiptTime], None]


class PublisherQos(NamedTuple):
    type: Any
    is_reliable: bool = True
    is_latched: bool = False


class ReceivedMessage(NamedTuple):
    arrived: float
    inlet: "TopicSubscription"
    message: Any


class PolledCallbackGroup(ReentrantCallbackGroup):  # type: ignore[misc]
    """For subscriptions that are read in batches. rclpy's executor spends a millisecond on each message."""

    def can_execute(self, entity: Any) -> bool:
        return False


def receipt_time_now(node: Any) -> ReceiptTime:
    return ReceiptTime(time.time(), node.get_clock().now().nanoseconds / 1e9)


def type_name(kind: Any) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


class TopicSubscription:
    """What was latched is asked for only if the topic `is_state`. Old news would be taken for new."""

    def __init__(
        self,
        node: Any,
        name: str,
        types: Sequence[Any],
        take: MessageHandler,
        *,
        depth: int = 1000,
        is_state: bool = False,
        is_open: Callable[[ReceiptTime], bool] = lambda now: True,
    ) -> None:
        self.topic: str = node.resolve_topic_name(name)
        self.last_heard: float | None = None
        self._node, self._name, self.take, self._depth, self._is_state = node, name, take, depth, is_state
        self._types = {type_name(kind): kind for kind in types}
        self._is_open, self._group = is_open, PolledCallbackGroup()
        self._subscriptions: dict[PublisherQos, Any] = {}
        # A guess between types would give the topic two, which breaks ROS's tools.
        if len(types) == 1 and not is_state:
            self._subscribe({PublisherQos(types[0])})

    def drain(self, now: ReceiptTime) -> list[ReceivedMessage]:
        """Unless it `is_open`, messages overwrite each other in the middleware, and are never decoded."""
        found: list[Any] = []
        for each in self._subscriptions.values() if self._is_open(now) else ():
            with each.handle:
                found += islice(
                    iter(partial(each.handle.take_message, each.msg_type, False), None), self._depth
                )
        taken, arrived = [], time.time()
        for message, info in reversed(found):
            # One that was lost and sent again came after its successors. Some middlewares give no time.
            arrived = min(arrived, info.get("received_timestamp", 0) / 1e9 or arrived)
            taken.append(ReceivedMessage(arrived, self, message))
            self.last_heard = time.monotonic()
        return taken[::-1]

    def match(self) -> None:
        offers = {
            PublisherQos(
                self._types[each.topic_type],
                each.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
                self._is_state and each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
            )
            for each in self._node.get_publishers_info_by_topic(self._name)
            if each.topic_type in self._types
        }
        if offers:  # The weakest hears every publisher, and hears each message once.
            weakest = min(offers, key=lambda offer: (offer.is_reliable, type_name(offer.type)))
            self._subscribe(offers if self._is_state else {weakest})

    def diagnosis(self) -> str:
        """The likely cause of a silence."""
        node, wanted = self._node, " or ".join(self._types)
        publishers = node.get_publishers_info_by_topic(self._name)
        if fitting := [each.node_name for each in publishers if each.topic_type in self._types]:
            return f"{self.topic} is silent, though {fitting[0]} advertises it. Is it paused?"
        if publishers:
            return f"{self.topic} carries {publishers[0].topic_type}, and Waylog reads {wanted} there."
        if len(node.get_node_names()) == 1:
            return f"Nobody publishes {self.topic}, and no other node is in sight. Check ROS_DOMAIN_ID."
        others = [
            topic
            for topic, types in node.get_topic_names_and_types()
            if self._types.keys() & types and node.count_publishers(topic) and "waylog/" not in topic
        ]
        hint = f" If it is one of {', '.join(sorted(others)[:8])}, remap it: -r {self.topic}:=TOPIC"
        return f"Nobody publishes {self.topic}.{hint if others else ''}"

    def _subscribe(self, offers: set[PublisherQos]) -> None:
        for offer in self._subscriptions.keys() - offers:
            self._node.destroy_subscription(self._subscriptions.pop(offer))
        for offer in offers - self._subscriptions.keys():
            qos = QoSProfile(
                depth=self._depth,
                reliability=ReliabilityPolicy.RELIABLE
                if offer.is_reliable
                else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL
                if offer.is_latched
                else DurabilityPolicy.VOLATILE,
            )
            self._subscriptions[offer] = self._node.create_subscription(
                offer.type,
                self._name,
                lambda message: None,
                qos,
                callback_group=self._group,
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            )
