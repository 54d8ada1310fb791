"""The simulator: robosuite's PickPlace, with a person who interferes. Only this process knows the truth.

It runs in an environment of its own. Each line of standard input calls a method of `World`, in JSON, and each
line of standard output is a reply.
"""

import base64
import io
import json
import logging
import os
import sys

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

replies, sys.stdout = sys.stdout, io.StringIO()  # robosuite tells of every optional part that it lacks.
logging.disable(logging.WARNING)
if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")
try:
    import mujoco
    import robosuite
    from robosuite.utils import camera_utils

    mujoco.GLContext(64, 64).free()
except Exception as error:  # Each missing library fails in a way of its own.
    sys.exit(
        f"The simulator cannot render ({error}). It needs EGL and Mesa. On Debian or Ubuntu:\n"
        "  sudo apt-get install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libopengl0"
    )

CAMERA, WIDTH, HEIGHT = "agentview", 640, 480
CONTROL_RATE = 20
MAX_STEP, MAX_TURN = 0.12, 0.5
"""How far the controller's target may be from the hand, in metres and in radians."""
CARRY_SECONDS = 1.5


class World:
    """A Panda arm, a tray with two of PickPlace's four things in it, and a bin for each thing."""

    def reset(self, seed):
        """Lay out an episode, and return the camera's calibration and the boxes that an operator draws."""
        controller = robosuite.load_composite_controller_config(robot="Panda")
        limits = np.repeat([MAX_STEP, MAX_TURN], 3)
        controller["body_parts"]["right"].update(output_max=limits.tolist(), output_min=(-limits).tolist())
        options = {"use_camera_obs": False, "use_object_obs": False, "hard_reset": False, "ignore_done": True}
        self.close()
        self.env = robosuite.make("PickPlace", "Panda", controller_configs=controller, seed=seed, **options)
        self.random = np.random.default_rng(seed)
        self.chosen = self.random.choice(4, 2, replace=False)
        while not self._lay_out():
            pass
        self.person, self.disturbed = self._interfere(), False
        elbow = self.sim.model.joint_name2id("robot0_joint4")
        self.sim.model.jnt_range[elbow, 1] = -0.6  # The controller cannot recover from a straight elbow.
        self.sim._render_context_offscreen.scn.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = 0  # It is slow.

        matrix = camera_utils.get_camera_intrinsic_matrix(self.sim, CAMERA, HEIGHT, WIDTH)
        pose = camera_utils.get_camera_extrinsic_matrix(self.sim, CAMERA)
        names = [thing.name.lower() for thing in self.things]
        return {
            "intrinsics": matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
            "camera_pose": [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()],
            "things": {
                name: self._box(self._vertices(t)) for name, t in zip(names, self.things, strict=True)
            },
            "bins": {
                f"{name} bin": self._box(self._rim(n)) for name, n in zip(names, self.chosen, strict=True)
            },
        }

    def step(self, target, yaw, grip, seconds):
        """Drive the hand, pointing down, towards a position and a yaw. Return what the joints measure."""
        down = Rotation.from_euler("xz", [np.pi, yaw])
        for _ in range(round(seconds * CONTROL_RATE)):
            position, rotation = self._hand()
            move, turn = (target - position) / MAX_STEP, (down * rotation.inv()).as_rotvec() / MAX_TURN
            move, turn = (part / max(1, np.linalg.norm(part)) for part in (move, turn))
            sensed, *_ = self.env.step([*move, *turn, 1 if grip else -1])
            next(self.person, None)
        return {"position": self._hand()[0].tolist(), "gap": np.abs(sensed["robot0_gripper_qpos"]).sum()}

    def look(self):
        """Return the camera's picture as a JPEG, and its depth as a PNG of millimetres, both in base64."""
        colour, depth = self.sim.render(WIDTH, HEIGHT, camera_name=CAMERA, depth=True)
        millimetres = np.rint(1000 * camera_utils.get_real_depth_map(self.sim, depth)).astype(np.uint16)
        files = {"image": (".jpg", colour[::-1, :, ::-1]), "depth": (".png", millimetres[::-1])}
        return {name: base64.b64encode(cv2.imencode(*file)[1]).decode() for name, file in files.items()}

    def score(self):
        """Return the verdict of robosuite's own check, and whether the person interfered."""
        return {"success": all(self._placed()), "disturbed": self.disturbed}

    def close(self):
        if hasattr(self, "env"):
            self.env.close()

    def _lay_out(self):
        """Let robosuite place the things, and return whether an operator could draw a box round each."""
        self.env.reset()
        self.sim, self.things = self.env.sim, [self.env.objects[n] for n in self.chosen]
        self.env.clear_objects([thing.name for thing in self.env.objects if thing not in self.things])
        for _ in range(10):  # The things settle.
            self.env.step(np.zeros(7))
        far, near = (
            self._box(self._vertices(t)) for t in sorted(self.things, key=lambda t: self._pose(t)[0])
        )
        covered = np.clip(np.minimum(far[2:], near[2:]) - np.maximum(far[:2], near[:2]), 0, None)
        return covered.prod() < 0.75 * np.subtract(far[2:], far[:2]).prod()

    def _placed(self):
        self.env._check_success()
        return [bool(self.env.objects_in_bins[n]) for n in self.chosen]

    def _interfere(self):
        """Wait until one thing is placed and the other lifted, and carry the first back to the tray.

        It yields once for each step of control.
        """
        delay, x, y, yaw = self.random.uniform([0, 0, -0.4, -np.pi], [1, 0.2, -0.1, np.pi])
        start = [self._pose(thing)[2] for thing in self.things]
        while True:
            yield
            lifted = [self._pose(thing)[2] > z + 0.08 for thing, z in zip(self.things, start, strict=True)]
            if any(placed := self._placed()) and lifted[1 - placed.index(True)]:
                break
        yield from range(round(delay * CONTROL_RATE))
        thing = self.things[placed.index(True)]
        first = self._pose(thing).copy()
        last = np.array([x, y, start[placed.index(True)] + 0.005, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)])
        last[3:] *= np.sign(first[3:] @ last[3:])
        geoms = [self.sim.model.geom_name2id(name) for name in thing.contact_geoms]
        self.sim.model.geom_contype[geoms] = self.sim.model.geom_conaffinity[geoms] = 0  # It shoves nothing.
        for share in np.linspace(0, 1, round(CARRY_SECONDS * CONTROL_RATE)):
            pose = first + (last - first) * (1 - np.cos(np.pi * share)) / 2
            pose[:3] += np.sin(np.pi * share) * np.array([0.05, 0, 0.2])
            pose[3:] /= np.linalg.norm(pose[3:])
            self.sim.data.set_joint_qpos(thing.joints[0], pose)
            self.sim.data.set_joint_qvel(thing.joints[0], np.zeros(6))
            if share < 1:
                yield
        self.sim.model.geom_contype[geoms] = self.sim.model.geom_conaffinity[geoms] = 1
        self.disturbed = True

    def _hand(self):
        site = self.env.robots[0].eef_site_id["right"]
        return self.sim.data.site_xpos[site], Rotation.from_matrix(
            self.sim.data.site_xmat[site].reshape(3, 3)
        )

    def _pose(self, thing):
        return self.sim.data.get_joint_qpos(thing.joints[0])

    def _vertices(self, thing):
        model, data = self.sim.model, self.sim.data
        geom = model.geom_name2id(thing.contact_geoms[0])
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return vertices @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]

    def _rim(self, n):
        """Return the corners of a bin's opening."""
        corners = np.array([[-1, -1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, 1]])
        return self.env.target_bin_placements[n] + corners * [*np.divide(self.env.bin_size[:2], 4), 0.1]

    def _box(self, points):
        to_pixels = camera_utils.get_camera_transform_matrix(self.sim, CAMERA, HEIGHT, WIDTH)
        pixels = camera_utils.project_points_from_world_to_camera(points, to_pixels, HEIGHT, WIDTH)[:, ::-1]
        return [*pixels.min(axis=0).tolist(), *pixels.max(axis=0).tolist()]


if __name__ == "__main__":
    world = World()
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(world, method)(*arguments)), file=replies, flush=True)
    world.close()
