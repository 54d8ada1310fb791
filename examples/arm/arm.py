"""A scripted arm, connected to Waylog. It knows its own joints, its camera and Waylog's tracks: no more."""

import threading

import numpy as np
from aiming import RIM, drop_point, grasp

FRAME_SECONDS = 0.25
HOME, CARRY_HEIGHT = (-0.08, -0.02, 1.12), 1.12
"""Where the arm waits, out of the camera's way, and a height at which a thing clears the walls."""
EMPTY_GAP = 0.01
"""Fingers that close to less than this many metres hold nothing."""


class Arm:
    """An executor that puts a thing in a bin. Whether it moves or waits, it tells Waylog what it senses."""

    def __init__(self, memory, robot, scene, on_frame):
        self.memory, self.robot, self.scene, self.on_frame = memory, robot, scene, on_frame
        self.time, self.frame, self.lock = 0.0, None, threading.Lock()
        self.target, self.yaw, self.gripping, self.held = HOME, np.pi / 2, None, None

    def __call__(self, instruction):
        """Carry out one of Waylog's instructions, and return once the arm is at rest. False is a failure."""
        skills = {"inside": self.put, "found": self.look}
        with self.lock:
            for predicate, *names in instruction.steps:
                if instruction.cancelled.is_set() or not skills[predicate](*names):
                    return False
        return True

    def look(self, thing):
        """Get out of the camera's way, which is all that this arm can do to find a thing."""
        self.move(*HOME)
        return True

    def put(self, thing, holder):
        """Pick a thing up from where Waylog tracks it, and put it in a bin. Return whether that was done."""
        self.tick()
        [task] = self.memory.tasks().tasks
        box = next((track.box for track in task.tracks.get("camera", ()) if track.name == thing), None)
        if not (aim := box and grasp(self.frame, box)):
            self.look(thing)
            return False
        (x, y, z), self.yaw = aim
        self.move(x, y, CARRY_HEIGHT - 0.05)
        self.move(x, y, z, within=0.005)
        self.grip(thing)
        self.move(x, y, CARRY_HEIGHT, within=0.05)
        if has_it := self.held == thing:
            x, y = drop_point(self.frame, self.scene["bins"][holder])
            self.yaw = np.pi / 2
            self.move(x, y, CARRY_HEIGHT)
            self.move(x, y, max(z + 0.015, RIM - 0.01))
        self.grip(None)
        self.move(x, y, CARRY_HEIGHT, within=0.05)
        self.move(*HOME, within=0.05)
        return has_it

    def move(self, *target, within=0.02):
        """Move the hand to a position, or try to for 3 s."""
        self.target = target
        for _ in range(round(3 / FRAME_SECONDS)):
            if np.linalg.norm(np.subtract(self.tick(), target)) < within:
                return

    def grip(self, thing):
        """Close the fingers on a thing, or open them."""
        self.gripping = thing
        self.tick()
        self.tick()

    def tick(self):
        """Run for one frame, send that and the gripper's news to Waylog, and return where the hand is."""
        hand = self.robot.step(self.target, self.yaw, bool(self.gripping), FRAME_SECONDS)
        self.time += FRAME_SECONDS
        held = self.gripping if hand["gap"] > EMPTY_GAP else None
        if held != self.held:
            news = {"source": "gripper", "fact": ["held", held or self.held], "value": bool(held)}
            self.memory.append({"type": "relation", "time": self.time, **news})
        self.held = held
        calibration = {name: self.scene[name] for name in ("intrinsics", "camera_pose")}
        self.frame = {"type": "frame", "time": self.time, **self.robot.look(), **calibration}
        self.memory.append({**self.frame, "detections": []})  # Without the list, a detector would run.
        self.on_frame(self.frame)
        return hand["position"]


def task_for(scene):
    """Return the task of putting each thing in its bin, with the starting boxes for the camera to follow."""
    things = [{"name": name, "box": box} for name, box in scene["things"].items()]
    bins = [{"name": name, "box": box, "holds": "inside"} for name, box in scene["bins"].items()]
    goals = [{"goal": name, "fact": ["inside", name, f"{name} bin"]} for name in scene["things"]]
    return {"task": "sort", "time": 0, "goals": goals, "watch": [{"things": things + bins}]}
