"""The robot's side of a scenario, and a node to go with it. Import this only in an isolated network."""

import json
import socket
import sys
import threading
import time
from contextlib import suppress

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from tests.support import eventually
from tools.bags import Messages, types
from waylog.connectors.ros2.node.inputs import import_interfaces
from waylog.perception.transform import RigidTransform

assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == [], "not isolated"

MATCH_SECONDS = 0.5
"""For the listener to learn of the publisher too. Until then DDS drops what is best effort."""
RELIABLE = QoSProfile(depth=1000)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ODOMETRY, STRING, TF = "nav_msgs/msg/Odometry", "std_msgs/msg/String", "tf2_msgs/msg/TFMessage"
IMAGE, INFO = "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo"


class Peer:
    """Each has a context of its own, as a separate driver has."""

    def __init__(self, stack, namespace="/"):
        rclpy.init(context=(context := rclpy.Context()))
        self.node = rclpy.create_node("peer", context=context, namespace=namespace, enable_rosout=False)
        self.publishers, self._spinner = {}, SingleThreadedExecutor(context=context)
        self._spinner.add_node(self.node)
        (spinning := threading.Thread(target=self._spinner.spin)).start()
        stack.callback(context.shutdown)
        stack.callback(spinning.join)
        stack.callback(self._spinner.shutdown)

    def advertise(self, topic, kind, qos=RELIABLE):
        self.publishers[topic] = self.node.create_publisher(*import_interfaces("", kind), topic, qos)

    def await_listeners(self, *topics):
        eventually(
            lambda: all(self.publishers[t].get_subscription_count() for t in topics or self.publishers)
        )
        time.sleep(MATCH_SECONDS)

    def publish(self, topic, message):
        """One of rclpy's, one of `Messages`, its bytes, a text, or what is to be a text of JSON."""
        if hasattr(message, "__msgtype__"):
            message = bytes(types().serialize_cdr(message, message.__msgtype__))
        elif isinstance(message, str | list | dict):
            message = String(data=message if isinstance(message, str) else json.dumps(message))
        self.publishers[topic].publish(message)

    def stand(self, time, x, y=0.0, yaw=0.0, frame="odom"):
        self.publish("odom", Messages().odometry(time, RigidTransform.planar(x, y, yaw), frame))

    def listen(self, topic, kind=STRING):
        """A list that grows."""
        heard = []
        take = (lambda each: heard.append(json.loads(each.data))) if kind == STRING else heard.append
        self.node.create_subscription(*import_interfaces("", kind), topic, lambda each: take(each), RELIABLE)
        return heard

    def call(self, service, kind, **fields):
        [kind] = import_interfaces("", kind)
        client = self.node.create_client(kind, service)
        assert client.wait_for_service(30)
        answer = client.call_async(kind.Request(**fields))
        eventually(answer.done)
        return answer.result()


class Running:
    """`waylog ros`, which cannot import torch."""

    PROGRAM = "import sys; sys.modules['torch'] = None; from waylog.cli import main; main()"
    AS_HUMBLE = (
        "import sys, rclpy.action, rclpy.node, rclpy.event_handler as events; "
        "sys.modules |= {'rclpy.qos_event': events, 'rclpy.event_handler': None}; "
    )
    """A prelude that gives rclpy's modules the names that they have in Humble."""

    def __init__(self, place, *arguments, env=None, prelude="", **parameters):
        given = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        self.process = place.start(
            "ros", "--ros-args", *given, *arguments, program=("-c", prelude + self.PROGRAM), env=env
        )
        self.said = ""
        threading.Thread(target=self._read, daemon=True).start()
        self.await_saying("Listening")

    def await_saying(self, words):
        eventually(lambda: words in self.said or self.process.poll() is not None, 30)
        assert words in self.said

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0
        assert "Traceback" not in self.said

    def _read(self):
        with suppress(ValueError):
            for line in self.process.stderr:
                self.said += line
                sys.stderr.write(line)
