"""What `test_node` runs. By hand: python tools/ros_env.py pytest tests/ros/scenarios.py"""

import base64
import math
import re
import shlex
import threading
import time
from contextlib import ExitStack
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from confluent_kafka.admin import AdminClient
from nav2_msgs.action import NavigateToPose
from rcl_interfaces.msg import Parameter, ParameterValue
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from vision_msgs import msg as vision

from tests.cameras.conftest import encoded
from tests.fleet import acls
from tests.floor_plans.plans import CELLS, cells, plans
from tests.ros.peer import BEST_EFFORT, IMAGE, INFO, LATCHED, ODOMETRY, STRING, TF, Peer, Running
from tests.support import Place, eventually, labels, pose, reasons, relation, task, values
from tests.tasks.jobs import MILK, job
from tools import broker, ros_env
from tools.bags import START, Messages
from waylog.connectors.bags.bag import Bag
from waylog.connectors.ros2.messages.clock import stamp_of
from waylog.connectors.ros2.messages.transforms import transform_values
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.evaluation.clips.shell_game import FRAME_RATE, ShellGame
from waylog.perception.transform import RigidTransform

M = Messages()
OPTICAL = "camera_rgb_optical_frame"


def talker(stack, namespace="/"):
    peer = Peer(stack, namespace)
    for topic, kind in (("odom", ODOMETRY), ("labels", STRING), ("waylog/events", STRING)):
        peer.advertise(topic, kind)
    return peer


def seen(memory):
    return {each.label: (each.sightings, each.position) for each in memory.objects()}


def detected(kind, stamp, frame, name):
    array, one = getattr(vision, f"Detection{kind}Array")(), getattr(vision, f"Detection{kind}")()
    array.header.frame_id, array.detections = frame, [one]
    array.header.stamp.sec, array.header.stamp.nanosec = divmod(round(stamp * 1e9), 10**9)
    one.results = [
        vision.ObjectHypothesisWithPose(hypothesis=vision.ObjectHypothesis(class_id=name, score=0.75))
    ]
    return array, one.bbox


@pytest.mark.drives
def test_a_played_bag_gives_what_its_file_gives_and_the_services_find_it(local, new_place, data):
    with ExitStack() as stack:
        bag = Bag(list((data / "bags" / "ros2_sqlite_turtlebot3").glob("*.db3")), stack)
        [fixed], played = bag.messages(["/tf_static"]), list(bag.messages(["/odom", "/tf"]))
    links = {each.child_frame_id: each for each in fixed.content.transforms}
    mount, frame = RigidTransform.planar(0, 0, 0), OPTICAL
    while link := links.get(frame):
        mount = (
            RigidTransform.of(transform_values(link.transform.translation, link.transform.rotation)) @ mount
        )
        frame = link.header.frame_id

    peer = talker(local.stack)
    peer.advertise("/tf_static", TF, LATCHED)
    peer.publish("/tf_static", fixed.content)  # Before the node has started.
    peer.advertise("/cam/camera_info", INFO, LATCHED)
    peer.publish("/cam/camera_info", M.info(0, OPTICAL, 64, 48, 60.0))
    for topic in ("/cam/image", "/cam/depth"):
        peer.advertise(topic, IMAGE, BEST_EFFORT)
    for topic, kind in (
        ("/tf", TF),
        ("/clock", "rosgraph_msgs/msg/Clock"),
        ("/captions", STRING),
        ("/boxes", "vision_msgs/msg/Detection2DArray"),
        ("/solids", "vision_msgs/msg/Detection3DArray"),
    ):
        peer.advertise(topic, kind)
    topics = {
        "cameras": "/cam/image",
        "depths": "[/cam/depth]",
        "detections": "/boxes",
        "detections_3d": "/solids",
    }
    node = Running(local, use_sim_time=True, every=1, classes="[ball, vase]", **topics)
    peer.await_listeners()
    markers = peer.listen("/waylog/objects", "visualization_msgs/msg/MarkerArray")

    pixels, depth = np.full((48, 64, 3), 128, np.uint8), np.full((48, 64), 1500, np.uint16)
    pictures = {
        n: f"data:,{base64.b64encode(encoded(p)).decode()}" for n, p in (("image", pixels), ("depth", depth))
    }
    words = [["chair", "sofa"], ["couch", "fire hydrant"], ["chair", "chair", "kettle"]]
    events, count, began = [], 0, time.monotonic()
    for topic, received, message, _ in played:
        time.sleep(max(0, began + (received - played[0].received) / 4 - time.monotonic()))
        peer.publish("odom" if topic == "/odom" else topic, message)
        if topic != "/odom":
            continue
        now, count = round(stamp_of(message), 6), count + 1
        peer.publish("/clock", M.make("rosgraph_msgs/Clock", message.header.stamp))
        base = RigidTransform.of(transform_values(message.pose.pose.position, message.pose.pose.orientation))
        events.append(pose(now, *base.translation[:2], z=base.translation[2], yaw=base.yaw))
        if count % 30 == 10:
            peer.publish("labels", said := words[count // 30 % 3])
            events.append(labels(now, *said))
        if count % 90 == 45:
            peer.publish("/cam/image", M.image(now, OPTICAL, pixels, "rgb8"))
            peer.publish("/cam/depth", M.image(now, OPTICAL, depth, "16UC1"))
            array, box = detected("2D", now, OPTICAL, "1")
            box.center.position.x, box.center.position.y, box.size_x, box.size_y = 40.0, 24.0, 10.0, 12.0
            peer.publish("/boxes", array)
            lens = {"intrinsics": [60, 60, 32, 24], "camera_pose": (base @ mount).placement}
            found = [{"text": "vase", "score": 0.75, "box": [35, 18, 45, 30]}]
            events.append({"type": "frame", "time": now, "detections": found, **lens, **pictures})
        if count == 415:
            array, box = detected("3D", now, OPTICAL, "pallet")
            box.center.position.z = 2.0
            peer.publish("/solids", array)
            peer.publish("/captions", "A corridor with a red door.")
            events.append(labels(now, {"text": "pallet", "position": (base @ mount)((0, 0, 2)).tolist()}))

    filed, live = new_place().memory(), local.memory()
    assert filed.ingest(local.file(events), every=0).rejected == 0

    def listed(memory):
        return sorted(memory.objects(), key=lambda each: (each.label, each.first_seen, each.sightings))

    total = sum(each.sightings for each in filed.objects())
    eventually(lambda: sum(each.sightings for each in live.objects()) >= total, 20)
    assert {each.position_source for each in live.find("vase").objects} == {"measured"}
    for ours, theirs in zip(listed(live), listed(filed), strict=True):
        assert (ours.label, ours.sightings) == (theirs.label, theirs.sightings)
        assert math.dist(ours.position, theirs.position) < 0.2
    assert (reasons(live), live.status().captions) == ([], 1)

    def search(by, **fields):
        return peer.call(
            f"search_by_{by}", f"waffle_agent_msgs/srv/SearchBy{by.title()}", **fields
        ).top_k_results

    [pallet] = live.find("pallet").objects
    [by_label], (x, y, _) = search("label", query_text="pallet"), pallet.position
    assert [by_label.score, *by_label.position] == pytest.approx([1, x, y, pallet.yaw], abs=1e-3)
    by_position = search("position", query_position=[x + 0.01, y, 0.0])
    assert len({each.node_id for each in by_position}) == len(live.objects())
    assert (by_position[0].node_id, by_position[0].score) == (by_label.node_id, pytest.approx(0.01, abs=1e-4))
    [by_time] = search("time", query_time=pallet.last_seen - 0.02, top_k=1)
    assert (by_time.label, by_time.score) == ("pallet", pytest.approx(0.02, abs=1e-4))
    assert search("label", query_text="giraffe") == search("position", query_position=[1.0]) == []

    eventually(lambda: markers and len(markers[-1].markers) == 1 + 2 * len(live.objects()))
    [text] = [each for each in markers[-1].markers if each.text == "pallet"]
    assert (text.header.frame_id, text.pose.position.x) == ("odom", pytest.approx(x))
    node.stop()


def test_a_bare_ros_with_bad_messages_and_a_reset_is_explained_and_survived(local, memory):
    peer, bare = Peer(local.stack), ros_env.variables(overlay=False)
    peer.advertise("labels", STRING, BEST_EFFORT)
    peer.advertise("/wheels", ODOMETRY)
    node = Running(local, env=bare, patience=1)
    for package in ("tf2_msgs", "nav2_msgs", "waffle_agent_msgs"):
        assert f"Without {package}" in node.said
    peer.await_listeners("labels")
    for text in ('["too early"]', '["cup"', '{"a": 1}', "[" * 5000):
        peer.publish("labels", text)
    node.await_saying("Nobody publishes /odom. If it is one of /wheels, remap it")
    eventually(lambda: len(reasons(memory)) == 4)
    assert sum("before the robot's first pose" in reason for reason in reasons(memory)) == 1

    peer.advertise("odom", ODOMETRY)
    peer.await_listeners("odom")
    ticks = iter(range(10**6))

    def drive(*xs, saying):
        for x in xs:
            peer.stand(START + next(ticks) / 4, x)
            time.sleep(0.01)
        peer.publish("labels", [saying])
        time.sleep(0.01)
        peer.stand(START + next(ticks) / 4, xs[-1])

    peer.publish("labels", ["door"])  # Only just before the first odometry.
    time.sleep(0.05)
    drive(*np.arange(0, 8.01, 0.25), saying="kettle")
    eventually(lambda: seen(memory) == {"door": (1, (0, 0, 0)), "kettle": (1, (8, 0, 0))})

    drive(0, 0.25, saying="ladder")
    node.await_saying("If the robot was not moved meanwhile, that is 8.00,0.00,0.000")
    eventually(lambda: len(reasons(memory)) == 6)
    node.stop()
    eventually(lambda: not peer.publishers["labels"].get_subscription_count())
    node = Running(local, env=bare)
    peer.await_listeners("labels", "odom")
    drive(*np.arange(0.5, 3, 0.25), saying="ladder")
    node.await_saying("Odometry has started again from zero")
    eventually(lambda: len(reasons(memory)) == 8)

    origin = Parameter(name="origin", value=ParameterValue(type=4, string_value="8,0,0"))
    [result] = peer.call(
        "/waylog/set_parameters", "rcl_interfaces/srv/SetParameters", parameters=[origin]
    ).results
    assert result.successful, result.reason
    drive(3, saying="ladder")
    assert eventually(lambda: seen(memory).get("ladder")) == (1, (11, 0, 0))
    node.stop()

    for wrong, words in (("-p", "evry:=1"), "no parameter 'evry'"), (("-p", "cameras:=a b"), "ROS refuses"):
        _, errors = local.start(
            "ros", "--ros-args", *wrong, "--detector=none", "--captioner=none"
        ).communicate()
        assert (words in errors, "Traceback" in errors) == (True, False), errors


def test_a_robot_in_a_namespace_is_placed_by_its_own_tf_while_amcl_is_silent(local, memory):
    """Another robot has the root's tf, with the same names. The node finds rclpy's modules as in Humble."""
    peer, planar = Peer(local.stack, "/left"), RigidTransform.planar
    peer.advertise("labels", STRING)
    peer.advertise("amcl_pose", "geometry_msgs/msg/PoseWithCovarianceStamped", LATCHED)

    def localise(stamp, *where):
        estimate = M.odometry(stamp, planar(*where), "map")
        peer.publish(
            "amcl_pose", M.make("geometry_msgs/PoseWithCovarianceStamped", estimate.header, estimate.pose)
        )

    def see(label, where, *odometry):
        def is_there():
            for topic, x in odometry:
                peer.publish(topic, M.tf(time.time(), ("odom", "base_link", planar(x, 0, 0))))
            poses = values(memory, "poses")
            return (
                poses
                and poses[-1]["time"] > since
                and (poses[-1]["x"], poses[-1]["y"]) == pytest.approx(where)
            )

        since = time.time() + 0.3
        eventually(is_there, 20)
        peer.publish("labels", [label])
        eventually(lambda: [is_there(), label in seen(memory)][1], 20)
        assert seen(memory)[label][1] == pytest.approx((*where, 0), abs=1e-4)

    localise(time.time() - 3600, 3, 4, math.pi / 2)  # The robot has stood there since.
    node = Running(local, "-r", "__ns:=/left", prelude=Running.AS_HUMBLE, odometry="amcl_pose", patience=2)
    peer.await_listeners()
    see("kettle", (3, 4))
    assert "taken to stand still whenever /left/amcl_pose is silent" in node.said
    assert values(memory, "poses")[0]["time"] > time.time() - 600

    peer.advertise("/right/tf", TF)
    node.await_saying("Start the node in its robot's namespace: -r __ns:=/right")
    for topic in ("tf", "/tf"):
        peer.advertise(topic, TF)
    peer.await_listeners("tf", "/tf")
    see("sofa", (3, 4), ("tf", 1), ("/tf", 50))
    see("ladder", (3, 4.2), ("tf", 1.2), ("/tf", 60))  # Too short a way for AMCL to speak.
    localise(time.time(), 8, 9, 0)
    see("door", (8, 9), ("tf", 1.2), ("/tf", 70))
    assert reasons(memory) == []
    assert "amcl_pose is silent, though" not in node.said.partition("taken to stand still")[2]
    node.stop()


def test_the_manual_leads_to_a_first_answer(local, memory):
    """There is no `ros2` here, so a peer makes its calls."""
    page = (ros_env.ROOT / "docs" / "robot.md").read_text()
    assert re.findall(r"^\| `(\w+)` \|", page.split("\n## ")[2], re.M) == list(
        NodeParameters.__struct_fields__
    )
    lines = "".join(re.findall(r"```bash\n(.*?)```", page, re.DOTALL)).splitlines()
    plain, publish, find, with_camera, call, set_origin = (
        shlex.split(line)[1:] for line in lines if line.startswith(("waylog ", "ros2 "))
    )
    assert plain == ["ros"]
    node, peer = Running(local), Peer(local.stack)

    *_, topic, kind, message = publish
    peer.advertise("odom", ODOMETRY)
    peer.advertise(topic, kind)
    peer.await_listeners()

    def stand_until(condition):
        return eventually(lambda: peer.stand(time.time(), 1.0, 2.0) or condition())

    stand_until(lambda: values(memory, "poses"))
    peer.publish(topic, yaml.safe_load(message)["data"])
    stand_until(memory.objects)
    assert [(each["label"], each["position"]) for each in local.run(*find)["objects"]] == [
        ("sofa", [1, 2, 0])
    ]

    *_, service, kind, request = call
    assert [each.label for each in peer.call(service, kind, **yaml.safe_load(request)).top_k_results] == [
        "sofa"
    ]

    *_, owner, name, numbers = set_origin
    change = Parameter(name=name, value=ParameterValue(type=8, double_array_value=yaml.safe_load(numbers)))
    peer.call(f"{owner}/set_parameters", "rcl_interfaces/srv/SetParameters", parameters=[change])
    stand_until(lambda: values(memory, "poses")[-1]["x"] == pytest.approx(6, abs=0.01))
    node.stop()

    node = Running(local, *with_camera[2:], patience=0.1)
    peer.await_listeners()
    stand_until(lambda: "tf does not link 'map' to 'base_link'" in node.said)
    node.await_saying("Nobody publishes /camera/image_raw")
    node.stop()


class Arm:
    """An executor on the topics, which shows the facts that it is asked for, and reports."""

    def __init__(self, peer):
        self.peer, self.repairs = peer, peer.listen("waylog/repairs")
        self.instructions = peer.listen("waylog/instructions")

    def see(self, value):
        self.peer.publish("waylog/events", relation(time.time(), "inside block bowl", value, "operator"))

    def carry_out(self, count):
        eventually(lambda: len(self.instructions) == count)
        given = self.instructions[-1]
        for fact in given["steps"]:
            self.peer.publish("waylog/events", relation(time.time(), " ".join(fact), source="operator"))
        done = {"task": given["task"], "goal": given["goal"], "instruction": given["id"], "stationary": True}
        self.peer.publish("waylog/events", {"type": "report", "status": "finished", **done})
        return given


def film(peer, memory, node, game):
    """Start the game's task, and publish its frames, which must all reach the log in order."""
    [watch], camera = game.task["watch"], peer.publishers["image"].topic_name
    memory.start_task({**game.task, "watch": [{**watch, "camera": camera}]})
    node.await_saying(f"A task watches {camera}")
    times = [round(time.time() + number / FRAME_RATE, 3) for number in range(game.length)]
    for count, pixels in enumerate(game.frames(), 1):
        peer.publish("image", M.image(times[count - 1], OPTICAL, pixels, "rgb8"))
        if count % 25 == 0 or count == game.length:  # No further ahead than the node's queue is long.
            eventually(lambda: len(values(memory, "frames")) >= count)  # noqa: B023
    assert [(each["time"], bool(each["watched"])) for each in values(memory, "frames")] == [
        (each, True) for each in times
    ]


def test_a_watched_camera_gives_every_frame_and_the_right_cup_is_lifted(local, memory):
    peer, game = Peer(local.stack), ShellGame("over ROS", hard=False)
    peer.advertise("image", IMAGE)
    instructions = peer.listen("waylog/instructions")
    node = Running(local, "--detector=none", "--captioner=none", cameras="image")
    peer.await_listeners()
    film(peer, memory, node, game)
    eventually(lambda: len(values(memory, "labels")) == game.length)
    memory.resume_task("shells")
    assert eventually(lambda: instructions)[0]["text"] == f"Lift the {game.answer} cup."
    assert reasons(memory) == []
    node.stop()


def test_a_file_names_the_camera_and_forbids_storing_its_frames(local, memory):
    options = [
        'detector = "none"',
        'captioner = "none"',
        "store_frames = false",
        "[ros]",
        'cameras = ["image"]',
    ]
    peer = Peer(local.stack)
    peer.advertise("image", IMAGE)
    node = Running(local, f"--config={local.file([*options, 'pose = [0, 0, 0]'], 'waylog.toml')}")
    peer.await_listeners()

    def is_perceived():
        peer.publish("image", M.image(time.time(), OPTICAL, np.zeros((48, 64, 3), np.uint8), "rgb8"))
        return values(memory, "labels")

    assert eventually(is_perceived)[0]["frame"]
    node.stop()
    assert values(memory, "frames") == []


def is_idle(memory):
    return [(each.goals[0].status, each.active) for each in memory.tasks().tasks] == [("satisfied", None)]


@pytest.mark.kafka
def test_an_outage_and_a_crash_lose_nothing_double_nothing_and_repeat_no_repair(tmp_path, local):
    """The thin robot leaves folding to the server. The stout one runs its own processors.

    Their account has only the rights that the manual lists.
    """
    stack, (properties, unguarded) = local.stack, acls.secured_broker("SASL_PLAINTEXT")
    [kafka] = brokers = broker.cluster(tmp_path / "broker", broker.free_ports(1), properties)
    servers = stack.enter_context(broker.running(brokers))
    server, *homes = (Place(tmp_path / name, servers, "fleet", stack) for name in ("server", "thin", "stout"))
    server.kafka = unguarded
    with AdminClient({"bootstrap.servers": unguarded}) as admin:
        acls.grant(admin, "fleet", acls.RIGHTS["robot"])
    settings = [f"{name}={value}" for name, value in acls.sign_in("robot", "SASL_PLAINTEXT").items()]
    account = f"--kafka-config={local.file(settings, 'robot.properties')}"
    thin, stout = server.memory(scope="thin"), server.memory(scope="stout")
    on_board, spooled = (
        Place(home, None, "", stack).memory(scope=scope)
        for home, scope in ((homes[1].home, "stout"), (homes[0].home / "spool", "thin"))
    )

    def start():
        return [
            Running(homes[0], "-r", "__ns:=/thin", "--scope=thin", account, cameras="image"),
            Running(homes[1], "-r", "__ns:=/stout", "--scope=stout", account, processors="robot"),
        ]

    def drive(steps):
        for step in steps:
            for peer in peers:
                peer.stand(START + step, 10.0 * step, frame="map")
                time.sleep(0.01)
                peer.publish("labels", ["box"])

    nodes, peers = start(), [talker(stack, "/thin"), talker(stack, "/stout")]
    arms = [Arm(peer) for peer in peers]
    for peer in peers:
        peer.await_listeners()
    peers[1].publish("waylog/events", task("inside block bowl"))
    arms[1].carry_out(1)
    drive(range(20))
    eventually(lambda: len(values(thin, "labels")) == 20)
    driver = threading.Thread(target=drive, args=[range(20, 60)])
    driver.start()
    time.sleep(0.3)
    kafka.kill()
    driver.join()

    arms[1].see(False)
    assert arms[1].carry_out(2)["repair"]
    eventually(lambda: is_idle(on_board) and len(on_board.objects()) == 60)
    eventually(lambda: START + 59 in [each["time"] for each in values(spooled, "labels")])
    for node in nodes:
        node.kill()
    kafka.start()
    nodes = start()  # While the broker is still away.
    kafka.await_ready()
    server.start("run")

    eventually(lambda: stout.status().digest == on_board.status().digest and len(thin.objects()) == 60, 120)
    for memory in (thin, stout):
        assert [each["time"] - START for each in values(memory, "labels")] == list(range(60))
        assert sorted(seen_at.position[0] for seen_at in memory.objects()) == [10.0 * n for n in range(60)]
        assert {each.sightings for each in memory.objects()} == {1}
    assert [each["live"] for each in values(stout, "instructions")] == [False, False]
    eventually(lambda: values(spooled, "labels") == [])

    thin.start_task(task("inside block bowl"))  # The thin robot's instructions come from the server.
    arms[0].carry_out(1)
    eventually(lambda: is_idle(thin))
    peers[0].advertise("image", IMAGE)
    peers[0].await_listeners("image")
    film(peers[0], thin, nodes[0], ShellGame("over Kafka", hard=False))
    assert (len(arms[1].instructions), len(arms[1].repairs)) == (2, 1)
    for node in nodes:
        node.stop()
        assert "denies" not in node.said


class Nav2:
    """Aborts its first goal, and holds the others until they are cancelled or it is told to `arrive`.

    Until it `is_active`, it rejects them all.
    """

    def __init__(self, peer, is_active=True):
        self.is_active, self.rejected = is_active, 0
        self.goals, self.cancelled, self._held, self._node = [], 0, None, peer.node
        callbacks = {"cancel_callback": self._cancel, "callback_group": ReentrantCallbackGroup()}
        callbacks["goal_callback"] = self._admit
        self._server = ActionServer(peer.node, NavigateToPose, "navigate_to_pose", self._drive, **callbacks)

    def arrive(self):
        self._held.set_result(True)
        self._node.executor.wake()  # Jazzy's sleeps through a result that another thread sets.

    def _admit(self, goal):
        self.rejected += not self.is_active
        return GoalResponse.ACCEPT if self.is_active else GoalResponse.REJECT

    def _cancel(self, handle):
        self._held.set_result(False)
        return CancelResponse.ACCEPT

    async def _drive(self, handle):
        self._held = Future()
        self.goals.append(handle.request.pose)
        if len(self.goals) == 1:
            handle.abort()
            return NavigateToPose.Result(error_code=208, error_msg="no path")
        if await self._held:
            handle.succeed()
        else:
            handle.canceled()
            self.cancelled += 1
        return NavigateToPose.Result()


def test_an_alert_is_published_when_it_is_raised_and_when_it_is_cleared(local, memory):
    memory.name_place("fire exit", centre=(0, 0), radius=2)
    peer, node = talker(local.stack), Running(local, executor=False)
    heard = peer.listen("waylog/alerts")
    peer.await_listeners()
    rule = {"type": "alert", "name": "blocked", "find": "pallet", "in": "fire exit", "for": 2}
    peer.publish("waylog/events", rule)
    peer.publish("waylog/events", labels(START, "pallet"))
    for second in range(4):
        peer.stand(START + second, 0)
        time.sleep(0.01)
    [pallet] = eventually(lambda: heard)[0]["objects"]
    memory.retract(pallet["id"])
    eventually(lambda: len(heard) == 2)
    assert [(alert["name"], alert["state"]) for alert in heard] == [
        ("blocked", "raised"),
        ("blocked", "cleared"),
    ]
    node.stop()


def test_a_job_drives_to_a_place_and_is_given_positions_in_the_robots_own_frame(local, memory):
    """The odometry frame is turned in the scope's, so that the dock is 5 m along its x."""
    memory.name_place("dock", centre=(100, 5), radius=1)
    node, peer = Running(local, origin=f"100,0,{math.pi / 2}"), talker(local.stack)
    instructions, nav2 = peer.listen("waylog/instructions"), Nav2(peer)
    peer.await_listeners()
    eventually(lambda: peer.stand(time.time(), 0) or values(memory, "poses"))
    peer.publish("labels", ["kettle"])
    eventually(lambda: peer.stand(time.time(), 0) or memory.objects())

    goals = [
        {"goal": "go", "fact": ["at", "robot", "dock"], "once": True},
        {"goal": "bring", "fact": ["at", "kettle", "dock"], "after": ["go"]},
    ]
    job = {"type": "task", "task": "tea", "things": [{"name": "kettle"}], "goals": goals}
    peer.publish("waylog/events", job)
    eventually(lambda: len(nav2.goals) == 2)
    point = nav2.goals[0].pose.position
    assert [point.x, point.y] == pytest.approx([5, 0], abs=1e-4)
    eventually(lambda: peer.stand(time.time(), 5) or memory.tasks().tasks[0].goals[0].status == "satisfied")
    nav2.arrive()
    [given] = eventually(lambda: instructions)
    assert (given["goal"], given["frame"]) == ("bring", "odom")
    assert given["positions"] == {"kettle": [0, 0, 0], "dock": [5, 0, 0]}
    node.stop()


def test_the_steps_of_a_job_come_in_order_and_the_next_job_ends(local, memory):
    peer, node = talker(local.stack), Running(local)
    arm = Arm(peer)
    peer.await_listeners()
    peer.publish("waylog/events", job(*MILK, priority=0))
    peer.publish("waylog/events", job("a: on cup tray once", name="next", priority=0))
    assert [arm.carry_out(count)["text"] for count in range(1, 5)] == [
        "Open the fridge.",
        "Put the milk in the fridge.",
        "Close the fridge.",
        "Put the cup on the tray.",
    ]
    eventually(lambda: [task.status for task in memory.tasks().tasks] == ["done", "open"])
    node.stop()


def test_a_disturbance_becomes_a_repair_and_a_goto_becomes_a_nav2_goal(local, memory):
    """With the command line of the launch file, and an odometry frame that is turned in the scope's."""
    [launched] = ElementTree.parse(ros_env.ROOT / "ros" / "waylog.launch.xml").iterfind("node")
    assert (launched.get("exec"), launched.get("args")) == ("waylog", "ros")
    given = {each.get("name"): "''" for each in launched.iterfind("param[@name]")}
    node = Running(local, **given | {"use_sim_time": False, "origin": f"100,0,{math.pi / 2}"})
    peer = talker(local.stack)
    arm, cancels = Arm(peer), peer.listen("waylog/cancels")
    peer.await_listeners()
    now = time.time()
    for step in range(9):
        peer.stand(now - 9 + step, 1.0 + step, 2.0, 0.5)
        time.sleep(0.01)
        if step == 0:
            peer.publish("labels", ["kettle"])
            time.sleep(0.01)
    assert eventually(lambda: seen(memory)) == {"kettle": (1, (98, 1, 0))}

    peer.publish("waylog/events", task("inside block bowl"))
    assert not arm.carry_out(1)["repair"]
    eventually(lambda: is_idle(memory))
    arm.see(False)
    assert arm.carry_out(2)["repair"]
    assert eventually(lambda: arm.repairs)[0]["fact"] == ["inside", "block", "bowl"]
    eventually(lambda: is_idle(memory))

    reports = len(values(memory, "reports"))
    local.run("goto", memory.objects()[0].id)
    node.await_saying("is Nav2 running?")
    time.sleep(1.5)  # It is tried again meanwhile.
    assert [each["status"] for each in values(memory, "reports")[reports:]] == ["unreachable"]
    nav2 = Nav2(peer, is_active=False)
    eventually(lambda: nav2.rejected >= 4)  # More than a goal has attempts.
    node.await_saying("is it active yet?")
    waiting = values(memory, "reports")[reports:]
    assert {each["status"] for each in waiting} == {"started", "unreachable"}
    assert len({each["instruction"] for each in waiting}) == 1
    assert len(waiting) < 2 * nav2.rejected
    nav2.is_active = True
    eventually(lambda: len(nav2.goals) == 2)
    goal = nav2.goals[0]
    place = RigidTransform.of(transform_values(goal.pose.position, goal.pose.orientation))
    assert goal.header.frame_id == "odom"
    assert [*place.translation[:2], place.yaw] == pytest.approx([1, 2, 0.5], abs=1e-4)
    [failed] = [each for each in values(memory, "reports") if each["status"] == "failed"]
    assert failed["reason"] == "Nav2 aborted the goal with error 208: no path"
    memory.cancel_task(failed["task"])
    eventually(lambda: nav2.cancelled == 1)

    arm.see(False)  # The task before it goes on.
    eventually(lambda: len(arm.instructions) == 3)
    memory.cancel_task("tidy")
    assert eventually(lambda: cancels)[0]["id"] == arm.carry_out(3)["id"]

    local.run("goto", memory.objects()[0].id)
    eventually(lambda: len(nav2.goals) == 3)
    peer.stand(time.time(), 1.1, 2.0, 0.5)
    nav2.arrive()
    arrival = eventually(
        lambda: [
            each
            for each in values(memory, "reports")[-1:]
            if each["status"] == "finished" and each["task"] != "tidy"
        ]
    )
    eventually(
        lambda: (
            (arrival[0]["task"], "satisfied", None)
            in [(each.task, each.goals[0].status, each.active) for each in memory.tasks().tasks]
        )
    )

    eventually(lambda: peer.stand(time.time(), 3.0, 2.0, 0.5) or values(memory, "poses")[-1]["y"] == 3)
    nav2.is_active, rejected = False, nav2.rejected
    local.run("goto", memory.objects()[0].id)
    eventually(lambda: nav2.rejected > rejected)
    memory.cancel_task(values(memory, "reports")[-1]["task"])
    eventually(lambda: values(memory, "reports")[-1]["status"] == "dropped")
    nav2.is_active = True
    local.run("goto", memory.objects()[0].id)
    eventually(lambda: len(nav2.goals) == 4)
    node.stop()
    assert (nav2.cancelled, values(memory, "reports")[-1]["status"]) == (2, "dropped")


def test_a_latched_map_is_the_floor_plan_and_a_mappers_drafts_are_left_out(local):
    peer, memory = talker(local.stack), local.memory()
    peer.advertise("/map", "nav_msgs/msg/OccupancyGrid", LATCHED)
    peer.publish("/map", M.grid(START, CELLS))  # Before the node has started.
    node = Running(local, origin="5,0,1")
    peer.await_listeners()
    for second in range(3):
        peer.stand(START + second, 1, frame="map")
        time.sleep(0.1)
    eventually(lambda: plans(memory))
    assert (plans(memory)[0].origin, cells(memory)) == ([5, 0, 1], CELLS)
    for width in range(1, 21):
        peer.publish("/map", M.grid(START + width, [[100] * width]))
        time.sleep(0.05)
    time.sleep(1)
    node.stop()
    memory.append(pose(START + 3))  # Folds whatever the node left.
    assert cells(memory) == [[100] * 20]
    assert [event["type"] for event in values(memory, "commands")].count("floor_plan") == 2
