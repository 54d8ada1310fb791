"""One topic that the node listens on, with the QoS of whoever publishes it."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from waylog.connectors.ros2.messages.localiser import ESTIMATE
from waylog.connectors.ros2.node.timestamps import ReceiptTime

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble's name for it.
    from rclpy.qos_event import SubscriptionEventCallbacks

MessageHandler = Callable[[str, Any, ReceiptTime], None]


class PublisherQos(NamedTuple):
    """The message type and quality of service that a publisher offers."""

    type: Any
    is_reliable: bool = True
    is_latched: bool = False


class ReceivedMessage(NamedTuple):
    """A message taken from a subscription, with the wall time at which it arrived."""

    arrived: float
    subscription: "TopicSubscription"
    message: Any


class PolledCallbackGroup(ReentrantCallbackGroup):  # type: ignore[misc]
    """A callback group that never runs, for subscriptions that are read in batches instead.

    rclpy's executor spends a millisecond on each message.
    """

    def can_execute(self, entity: Any) -> bool:
        return False


def receipt_time_now(node: Any) -> ReceiptTime:
    """Return the present time by the wall clock and by the node's clock."""
    return ReceiptTime(time.time(), node.get_clock().now().nanoseconds / 1e9)


def type_name(kind: Any) -> str:
    """Return the ROS name of a message class, such as `std_msgs/msg/String`."""
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


class TopicSubscription:
    """A polled subscription to one topic, which follows the type and QoS of its publishers.

    Latched messages are asked for only if the topic `is_state`. On other topics, an old message would be
    taken for a new one. A localiser's latched estimate still holds, so it is passed on without its old stamp.
    """

    def __init__(
        self,
        node: Any,
        name: str,
        types: Sequence[Any],
        handler: MessageHandler,
        *,
        depth: int = 1000,
        is_state: bool = False,
        is_open: Callable[[ReceiptTime], bool] = lambda now: True,
    ) -> None:
        self.topic: str = node.resolve_topic_name(name)
        self.last_heard: float | None = None
        self.has_publisher = False
        self.handler = handler
        self._subscribed_at = 0
        self._node, self._name, self._depth, self._is_state = node, name, depth, is_state
        self._types = {type_name(kind): kind for kind in types}
        self._is_open, self._group = is_open, PolledCallbackGroup()
        self._subscriptions: dict[PublisherQos, Any] = {}
        # A guess between types would give the topic two, which breaks ROS's tools.
        if len(types) == 1 and not is_state:
            self._subscribe({PublisherQos(types[0])})

    @property
    def silent_seconds(self) -> float:
        """The time since the last message, which is very long if none has come."""
        return time.monotonic() - (self.last_heard or 0)

    def drain(self, now: ReceiptTime) -> list[ReceivedMessage]:
        """Take and return the messages that wait in the middleware, oldest first.

        Unless it `is_open`, messages overwrite each other in the middleware, and are never decoded.
        """
        found: list[Any] = []
        for subscription in self._subscriptions.values() if self._is_open(now) else ():
            with subscription.handle:
                take_next = partial(subscription.handle.take_message, subscription.msg_type, False)
                found += islice(iter(take_next, None), self._depth)
        taken, arrived = [], time.time()
        for message, info in reversed(found):
            # One that was lost and sent again came after its successors. Some middlewares give no time.
            arrived = min(arrived, info.get("received_timestamp", 0) / 1e9 or arrived)
            if (
                type(message).__name__ == ESTIMATE
                and 0 < info.get("source_timestamp", 0) < self._subscribed_at
            ):
                message.header.stamp.sec = message.header.stamp.nanosec = 0
            taken.append(ReceivedMessage(arrived, self, message))
            self.last_heard = time.monotonic()
        return taken[::-1]

    def match(self) -> None:
        """Subscribe with the type and QoS that the topic's present publishers offer."""
        offers = {
            PublisherQos(
                self._types[publisher.topic_type],
                publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
                (self._is_state or publisher.topic_type.endswith(ESTIMATE))
                and publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
            )
            for publisher in self._node.get_publishers_info_by_topic(self._name)
            if publisher.topic_type in self._types
        }
        self.has_publisher = bool(offers)
        if offers:  # The weakest hears every publisher, and hears each message once.
            weakest = min(
                offers, key=lambda offer: (offer.is_reliable, offer.is_latched, type_name(offer.type))
            )
            self._subscribe(offers if self._is_state else {weakest})

    def diagnosis(self) -> str:
        """Return a warning that gives the likely cause of the topic's silence."""
        node, wanted = self._node, " or ".join(self._types)
        publishers = node.get_publishers_info_by_topic(self._name)
        if fitting := [info.node_name for info in publishers if info.topic_type in self._types]:
            return f"{self.topic} is silent, though {fitting[0]} advertises it. Is it paused?"
        if publishers:
            return f"{self.topic} carries {publishers[0].topic_type}, and Waylog reads {wanted} there."
        if len(node.get_node_names()) == 1:
            return f"Nobody publishes {self.topic}, and no other node is in sight. Check ROS_DOMAIN_ID."
        same_type = [topic for topic, types in node.get_topic_names_and_types() if self._types.keys() & types]
        others = [topic for topic in same_type if node.count_publishers(topic) and "waylog/" not in topic]
        hint = f" If it is one of {', '.join(sorted(others)[:8])}, remap it: -r {self.topic}:=TOPIC"
        return f"Nobody publishes {self.topic}.{hint if others else ''}"

    def _subscribe(self, offers: set[PublisherQos]) -> None:
        """Keep one rclpy subscription for each of these offers, and destroy the others."""
        for offer in self._subscriptions.keys() - offers:
            self._node.destroy_subscription(self._subscriptions.pop(offer))
        for offer in offers - self._subscriptions.keys():
            reliability = ReliabilityPolicy.RELIABLE if offer.is_reliable else ReliabilityPolicy.BEST_EFFORT
            durability = DurabilityPolicy.TRANSIENT_LOCAL if offer.is_latched else DurabilityPolicy.VOLATILE
            self._subscribed_at = time.time_ns() if offer.is_latched else 0
            qos = QoSProfile(depth=self._depth, reliability=reliability, durability=durability)
            self._subscriptions[offer] = self._node.create_subscription(
                offer.type,
                self._name,
                lambda message: None,
                qos,
                callback_group=self._group,
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            )
