"""The topic on which the node publishes its scope's live alerts."""

from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

KEPT_FOR_LATE_SUBSCRIBERS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class AlertPublisher:
    """The publisher of `waylog/alerts`, whose messages are the JSON that a webhook is posted."""

    def __init__(self, node: Any) -> None:
        self._publisher = node.create_publisher(String, "waylog/alerts", KEPT_FOR_LATE_SUBSCRIBERS)

    def publish(self, alert: bytes) -> None:
        self._publisher.publish(String(data=alert.decode()))
