"""the ROS node under a 30 Hz 640x480 camera with depth, and 100 Hz odometry and tf"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.timing import verdict
from tests.support import Place, values
from tools import ros_env
from tools.bags import Messages, odom_base
from waylog.connectors.reading import EVERY
from waylog.models.embedding import MiniLM
from waylog.perception.rigid import OPTICAL, Rigid

WARM_UP, SECONDS = 20, 60
CAMERA_HZ, ODOMETRY_HZ = 30, 100


def usage(pid: int) -> tuple[float, float]:
    """Seconds of CPU in all of its threads, and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(stack: ExitStack) -> None:
    from rclpy.qos import QoSProfile

    from tests.ros.peer import IMAGE, INFO, LATCHED, ODOMETRY, STRING, TF, Peer, Running

    m, chance, base, camera = Messages(), np.random.default_rng(0), Peer(stack), Peer(stack)
    slopes = np.add.outer(np.arange(480), np.arange(640))
    pixels = {
        "/cam/image": ((slopes[..., None] // 5 + chance.integers(0, 30, (480, 640, 3))).astype("u1"), "rgb8"),
        "/cam/depth": ((1000 + slopes + chance.integers(0, 10, slopes.shape)).astype("u2"), "16UC1"),
    }
    for topic, kind in {"odom": ODOMETRY, "/tf": TF, "labels": STRING}.items():
        base.advertise(topic, kind)
    base.advertise("/tf_static", TF, LATCHED)
    base.publish("/tf_static", m.tf(0, ("base_link", "optical", OPTICAL)))
    for topic, kind in {**dict.fromkeys(pixels, IMAGE), "/cam/camera_info": INFO}.items():
        camera.advertise(topic, kind, QoSProfile(depth=5))

    place = Place(Path(stack.enter_context(tempfile.TemporaryDirectory())), None, "", stack)
    models = {"WAYLOG_DETECTOR": "none", "WAYLOG_CAPTIONER": "none"}
    node, memory = Running(place, cameras="/cam/image", depths="/cam/depth", env=models), place.memory()
    base.await_listeners()
    camera.await_listeners()
    start, images, usages = time.time(), 0, []
    for tick in range((WARM_UP + SECONDS) * ODOMETRY_HZ + 1):
        seconds = tick / ODOMETRY_HZ
        time.sleep(max(0, (now := start + seconds) - time.time()))
        pose = Rigid.planar(0.5 * seconds, 0, 0) @ odom_base(seconds)
        base.publish("odom", m.odometry(now, pose))
        base.publish("/tf", m.tf(now, ("odom", "base_link", pose)))
        if seconds >= images / CAMERA_HZ:
            images += 1
            camera.publish("/cam/camera_info", m.info(now, "optical", 640, 480, 500.0))
            for topic in pixels:
                camera.publish(topic, m.image(now, "optical", *pixels[topic]))
        if tick % ODOMETRY_HZ == 0:
            base.publish("labels", ["chair", "door"])
            usages.append(usage(node.process.pid))
    ended = time.time()
    behind = ended - max(each["time"] for each in values(memory, "poses"))
    node.stop()
    frames = [
        each["time"] - start for each in values(memory, "labels") if each["frame"] and each["camera_pose"]
    ]

    (before, early), (after, late) = usages[WARM_UP], usages[-1]
    print(f"  published {images / (ended - start):.1f} images a second; {early:.0f} MB, then {late:.0f} MB")
    verdict("share of a core", (after - before) / SECONDS, at_most=0.5)
    verdict(f"memory after {SECONDS} s more, against before", late / early, at_most=1.05)
    verdict(
        "frames kept, of those due",
        sum(0 < t - WARM_UP <= SECONDS for t in frames) / (SECONDS / EVERY),
        at_least=0.95,
    )
    verdict("seconds between the log's last pose and the robot's", abs(behind), at_most=1)


def main() -> None:
    ros_env.build()
    MiniLM()(["fetched while there is a network"])
    command = ros_env.isolated([sys.executable, "-m", "benchmarks.node"])
    subprocess.run(command, env={**os.environ, **ros_env.variables()}, check=True)


if __name__ == "__main__":
    with ExitStack() as stack:
        measure(stack)
