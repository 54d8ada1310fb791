"""The two TUM RGB-D sequences, as `frame` events."""

import json


def _rows(path):
    return [line.split() for line in path.read_text().splitlines() if line.strip() and line[0] != "#"]


def _frames(folder, poses):
    camera = json.loads((folder / "camera.json").read_text())
    for time, *pose in _rows(folder / poses):
        yield {
            "type": "frame",
            "time": float(time),
            "intrinsics": [camera[name] for name in ("fx", "fy", "cx", "cy")],
            "depth_scale": camera["depth_units_per_metre"],
            "camera_pose": list(map(float, pose)),
        }


def cabinet(data, *, depth):
    folder = data / "rgbd/tum_fr3_cabinet"
    for number, frame in enumerate(_frames(folder, "truth_cam_poses.txt")):
        boxes = [map(float, row) for row in _rows(folder / f"filter_2d_obj_txts/{number:04}_yolo2_0.15.txt")]
        yield frame | {
            "image": str(folder / f"raw_imgs/{number:04}_rgb_raw.jpg"),
            "depth": str(folder / f"depth_imgs/{number:04}_depth_raw.png") if depth else None,
            "detections": [
                {"text": "cabinet", "score": s, "box": [x, y, x + w, y + h]} for x, y, w, h, s in boxes
            ],
        }


def desk(data):
    folder = data / "rgbd/tum_fr1_rpy"
    for frame, (_, image, _, depth) in zip(
        _frames(folder, "poses.txt"), _rows(folder / "associations.txt"), strict=True
    ):
        yield frame | {"image": str(folder / image), "depth": str(folder / depth)}
