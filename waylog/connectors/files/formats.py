"""Opening a path as a recording, whichever format it holds."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from waylog.connectors.files.errors import file_error
from waylog.connectors.files.image_listing import IMAGE_NAME, is_image_list
from waylog.connectors.files.json_recording import read_json_recording
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.files.trajectory import RowTimes, read_trajectory
from waylog.connectors.files.trajectory_files import is_trajectory
from waylog.connectors.sources import Recording
from waylog.errors import InvalidInputError

BAG_NAME = re.compile(r".*\.(bag(\.active)?|(mcap|db3)(\.zstd?)?)", re.IGNORECASE | re.DOTALL)
BAG_MAGIC = re.compile(rb"#ROSBAG|\x89MCAP|SQLite format 3")
VIDEO_NAME = re.compile(r"\.(mp4|m4v|mov|mkv|webm|avi|m?ts|mpe?g|flv|wmv|ogv|h26[45])", re.IGNORECASE)
VIDEO_MAGIC = re.compile(rb"\0...ftyp|\x1aE\xdf\xa3|RIFF....AVI", re.DOTALL)


@contextmanager
def open_recording(
    path: Path, options: IngestOptions, row_times: RowTimes | None = None
) -> Iterator[Recording]:
    """Open a file or a folder as a recording, telling which kind it is by its name and first bytes.

    `row_times` is asked only for a trajectory that has no times.
    """
    with ExitStack() as stack:
        head, bags, is_a_bag = _look_at(path)
        is_images = not bags and (path.is_dir() or is_image_list(path) or IMAGE_NAME.fullmatch(path.name))
        if not is_images and (options.trajectory or (options.intrinsics and not is_a_bag)):
            raise InvalidInputError(
                f"--intrinsics (except with a bag) and --trajectory are for a folder of images, which {path} "
                "is not. A trajectory can be ingested by itself, before a recording that has no poses."
            )
        if is_a_bag:
            from waylog.connectors.ros2.bag_recording import read_bag

            recording = read_bag(path, bags or [path], options, stack)
        elif is_map_file(path):
            from waylog.connectors.files.map_file import read_map_file

            recording = read_map_file(path)
        elif VIDEO_MAGIC.match(head) or VIDEO_NAME.fullmatch(path.suffix):
            from waylog.connectors.files.video import read_video

            recording = read_video(path, options, stack)
        elif is_images and path.exists():
            from waylog.connectors.files.image_folder import read_image_folder

            recording = read_image_folder(path, options)
        elif is_trajectory(path):
            recording = read_trajectory(path, options, row_times)
        else:
            recording = read_json_recording(path, options)
        yield options.apply(recording)


def is_map_file(path: Path) -> bool:
    """Return whether a path names a ROS map's YAML file, and not a bag's."""
    is_yaml = path.suffix.lower() in (".yaml", ".yml") and path.name != "metadata.yaml"
    return is_yaml and not os.path.isdir(path)  # noqa: PTH112 (`is_dir` may raise)


def is_bag(path: Path) -> bool:
    """Return whether a path names a bag."""
    _, _, is_a_bag = _look_at(path)
    return is_a_bag


def _look_at(path: Path) -> tuple[bytes, list[Path], bool]:
    """Return a path's first bytes, its bag files and whether it is a bag, or say why it cannot be read."""
    try:
        head, bags = _head(path), _bag_files(path)
        return head, bags, bool(bags or BAG_MAGIC.match(head))
    except OSError as error:
        raise file_error(error, f"Cannot read {path}: {error.strerror}.") from error


def _head(path: Path) -> bytes:
    """Return the first bytes of a regular file, and none of a pipe, which could not give them again."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(16)


def _bag_files(path: Path) -> list[Path]:
    """Return the files of the bag that a file, folder or `metadata.yaml` names; none if it is no bag."""
    folder = path.parent if path.name == "metadata.yaml" else path
    if not folder.is_dir():
        return [path] if BAG_NAME.fullmatch(path.name) else []
    names = {file.name for file in folder.iterdir() if BAG_NAME.fullmatch(file.name) and file.name[0] != "."}
    if not names and folder != path:
        raise InvalidInputError(f"The folder {folder} holds no .mcap, .db3 or .bag file.")
    # A file may lie beside its compressed copy, which was then still being written.
    return [folder / name for name in names if re.sub(r"\.zstd?$", "", name) not in names - {name}]
