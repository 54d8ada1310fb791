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
from tests.support import Place, task, values
from tools import ros_env
from tools.bags import Messages, odom_base
from waylog.connectors.files.options import DEFAULT_FRAME_INTERVAL
from waylog.models.embedding import MiniLM
from waylog.perception.transform import BASE_TO_OPTICAL, RigidTransform

WARM_UP, SECONDS, WATCHED = 20, 60, 10
CAMERA_HZ, ODOMETRY_HZ = 30, 100
M = Messages()


def usage(pid: int) -> tuple[float, float]:
    """Seconds of CPU in all of its threads, and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


class Robot:
    """It drives on, and publishes in real time."""

    def __init__(self, stack: ExitStack) -> None:
        from rclpy.qos import QoSProfile

        from tests.ros.peer import IMAGE, INFO, LATCHED, ODOMETRY, STRING, TF, Peer

        chance, slopes = np.random.default_rng(0), np.add.outer(np.arange(480), np.arange(640))
        colour = slopes[..., None] // 5 + chance.integers(0, 30, (480, 640, 3))
        colour[200:280, 280:360] = 220, 30, 30
        depth = 1000 + slopes + chance.integers(0, 10, slopes.shape)
        self._pixels = {
            "/cam/image": (colour.astype("u1"), "rgb8"),
            "/cam/depth": (depth.astype("u2"), "16UC1"),
        }
        self.base, self.camera, self.shots = Peer(stack), Peer(stack), list[float]()
        for topic, kind in {"odom": ODOMETRY, "/tf": TF, "labels": STRING}.items():
            self.base.advertise(topic, kind)
        self.base.advertise("/tf_static", TF, LATCHED)
        self.base.publish("/tf_static", M.tf(0, ("base_link", "optical", BASE_TO_OPTICAL)))
        for topic, kind in {**dict.fromkeys(self._pixels, IMAGE), "/cam/camera_info": INFO}.items():
            self.camera.advertise(topic, kind, QoSProfile(depth=5))
        self._born = time.time()

    def drive(self, seconds: int) -> None:
        start, self.shots = time.time(), []
        for tick in range(seconds * ODOMETRY_HZ):
            time.sleep(max(0, (now := start + tick / ODOMETRY_HZ) - time.time()))
            pose = RigidTransform.planar(0.5 * (now - self._born), 0, 0) @ odom_base(now - self._born)
            self.base.publish("odom", M.odometry(now, pose))
            self.base.publish("/tf", M.tf(now, ("odom", "base_link", pose)))
            if tick * CAMERA_HZ >= len(self.shots) * ODOMETRY_HZ:
                self.shots.append(now)
                self.camera.publish("/cam/camera_info", M.info(now, "optical", 640, 480, 500.0))
                for topic, pixels in self._pixels.items():
                    self.camera.publish(topic, M.image(now, "optical", *pixels))
            if tick % ODOMETRY_HZ == 0:
                self.base.publish("labels", ["chair", "door"])
        print(f"  published {len(self.shots) / (time.time() - start):.1f} images a second for {seconds} s")


def measure(stack: ExitStack) -> None:
    from tests.ros.peer import Running

    place = Place(Path(stack.enter_context(tempfile.TemporaryDirectory())), None, "", stack)
    robot, memory = Robot(stack), place.memory()
    node = Running(place, "--detector=none", "--captioner=none", cameras="/cam/image", depths="/cam/depth")
    robot.base.await_listeners()
    robot.camera.await_listeners()

    def drive(seconds: int) -> tuple[float, float, int]:
        """The node's share of a core, its megabytes at the end, and the frames that it kept."""
        before, _ = usage(node.process.pid)
        robot.drive(seconds)
        after, megabytes = usage(node.process.pid)
        behind = time.time() - max(each["time"] for each in values(memory, "poses"))
        verdict("seconds between the log's last pose and the robot's", behind, at_most=1)
        time.sleep(2)
        times = [each["time"] for each in values(memory, "frames") if each["camera_pose"]]
        assert times == sorted(times)
        return (after - before) / seconds, megabytes, sum(each > robot.shots[0] - 1e-3 for each in times)

    _, early, _ = drive(WARM_UP)
    share, late, frames = drive(SECONDS)
    verdict("share of a core", share, at_most=0.5)
    verdict(f"memory, {late:.0f} MB against {early:.0f} MB before", late / early, at_most=1.05)
    verdict("frames kept, of those due", frames / (SECONDS / DEFAULT_FRAME_INTERVAL), at_least=0.95)

    watch = {"camera": "/cam/image", "things": [{"name": "block", "colour": "red"}]}
    memory.start_task(task("at block shelf", waits=True, watch=[watch]))
    node.await_saying("A task watches")
    share, _, frames = drive(WATCHED)
    print(f"  share of a core while a task watches the camera, with the tracking: {share:.2f}")
    verdict(f"frames kept meanwhile, of {len(robot.shots)}", frames / len(robot.shots), at_least=1)
    node.stop()


def main() -> None:
    ros_env.build()
    MiniLM()(["fetched while there is a network"])
    command = ros_env.isolated([sys.executable, "-m", "benchmarks.node"])
    subprocess.run(command, env={**os.environ, **ros_env.variables()}, check=True)


if __name__ == "__main__":
    with ExitStack() as stack:
        measure(stack)
